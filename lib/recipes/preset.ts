import type { ModelSpec } from "../checkpoints/spec.js";

/** An entry of models/presets.json: everything that decides the tokens, and where the weights come from. */
export interface Preset {
  name: string;
  description: string;
  layer: number;
  normalize: boolean;
  /** In samples. */
  maxChunk: number;
  /** The size of one frame of features. */
  width: number;
  encoder: PresetPart;
  quantizer: PresetPart;
}

export type Role = "encoder" | "quantizer";

export type PresetPart = HubSnapshot | PublishedFile | BundledFile;

interface Weights {
  family: Exclude<ModelSpec["family"], "torchscript">;
  licence: string;
}

export interface HubSnapshot extends Weights {
  source: "hub";
  name: string;
  /** A commit, which pins every file's content. */
  revision: string;
}

export interface PublishedFile extends Weights {
  source: "url";
  /** Its publisher's name for it, and ours in the cache. */
  file: string;
  url: string;
  /** Where a person gets it, if not from `url`. */
  page?: string;
  /** Null where no hash has been published. */
  sha256: string | null;
}

/** A file in the package's models/ folder. */
export interface BundledFile extends Weights {
  source: "bundled";
  file: string;
  sha256: string | null;
}
