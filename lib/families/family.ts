// What the rest of speechtok knows of a family of models. docs/development.md tells how to add one.

import type { Precision } from "../core/index.js";
import type { DecoderSpec, EncoderSpec, Layer, ModelSpec } from "../engine/spec.js";
import type { Container } from "../io/container.js";
import type { Weights } from "../io/tensor.js";
import type { Cost } from "./common/cost.js";
import type { HuggingFaceModel } from "./common/huggingface.js";

/** A model's file or folder, opened but not yet understood. */
export interface Checkpoint {
  path: string;
  /** Absent for a folder. */
  container?: Container;
  /** The object that `torch.save` wrote, if it wrote this file. */
  root?: unknown;
  /** The tensors, if the file is a bare state dict. Otherwise there are none. */
  weights: Weights;
  /** The Hugging Face model, if this is its folder or one of its files. */
  model?: HuggingFaceModel;
}

/** The user's choices within a model. */
export interface Wanted {
  layer?: Layer;
  codebooks?: number;
  /** The path of a quantizer's config. */
  config?: string;
}

/** A whole tokenizer, from audio to tokens. */
export interface Codec {
  encoder: EncoderSpec;
  quantizer: ModelSpec;
  /** How many codebooks the quantizer uses. It is undefined for all those of a program that does not tell its own. */
  codebooks: number | undefined;
  /** Set if it is run in independent chunks, as an encoder is: its default for --max-chunk. */
  maxChunk?: number;
  /** For codebooks of different rates: how many frames each one's codes last. */
  strides?: number[];
  /**
   * Reads the decoder only when asked, since one that we can't run must not stand in the way of codes. A family that
   * only encodes leaves it out.
   */
  readDecoder?(): Promise<DecoderSpec>;
}

/** What a family of each role reads from a checkpoint. */
export interface Parts {
  encoder: EncoderSpec;
  quantizer: ModelSpec;
  codec: Codec;
}

export type Role = keyof Parts;

export interface Family<Its extends Role = Role> {
  /** The `family` of the parts that it reads. */
  name: string;
  role: Its;
  /** How messages name it, such as "EnCodec". */
  title: string;
  recognises(checkpoint: Checkpoint): boolean | Promise<boolean>;
  /**
   * Checks the checkpoint and describes the model, without reading its weights or running anything in it. Whatever a
   * Hugging Face config alone rules out must be refused before the weights are asked for, which spares their download.
   */
  read(checkpoint: Checkpoint, wanted: Wanted): Promise<Parts[Its]>;
  /** Limits the precisions that can be asked for by name. On a CPU, `fast` goes by its own measurement instead. */
  precisions?: { allowed: Precision[]; reason: string };
  /** Whether its files are exports, which have one output, and weights that can't be compared with a checkpoint's. */
  isExport?: true;
  /** Its own default for --max-chunk. */
  maxChunk?: number;
  /** Whether a quantizer takes a --quantizer-config. */
  takesConfig?: true;
  /** Whether a quantizer is trained on standardised features, and so needs --stats. */
  expectsStats?: true;
  /** The arithmetic of an encoder for so many samples, or of a quantizer for so many frames. `bench` reports it. */
  cost?(spec: ModelSpec, length: number): Cost;
}

// Limits on precision that several families share.

export const CODEC_PRECISIONS: Family["precisions"] = {
  allowed: ["fp32", "bf16x3"],
  reason: "each codebook takes what the last one left, so that small errors change the later codes",
};

export const UNMEASURED_PRECISIONS: Family["precisions"] = {
  allowed: ["fp32", "bf16x3"],
  reason: "its agreement with fp32 in fewer bits has not been measured on its published weights",
};
