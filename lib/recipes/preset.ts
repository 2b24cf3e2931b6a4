import { messageOf, type Precision, SpeechError, sumOf } from "../core/index.js";
import type { Layer } from "../engine/spec.js";
import { readModel } from "../families/read.js";
import { readStats } from "../families/stats.js";

/** An entry of models/presets.json: everything that decides the tokens, and where the weights come from. */
export interface Preset {
  name: string;
  description: string;
  layer: Layer;
  normalize: boolean;
  /** In samples. */
  maxChunk: number;
  /** The size of one frame of features. */
  width: number;
  /** Distinguishes its file from those of related models, which may differ in nothing else. */
  sampleRate: number;
  /** Frames of tokens a second. */
  frameRate: number;
  codebookSize: number;
  /** For codebooks of different rates: how many frames each one's codes last. */
  strides?: number[];
  /** Whether our tests run its published weights. Otherwise they run small models of its layout. */
  weightsRun: boolean;
  /** The reduced precisions that keep 99% of its tokens when they are asked for by name. */
  keeps99?: Precision[];
  encoder: PresetPart;
  stats?: PresetPart;
  quantizer?: PresetPart;
  /** Set for a codec, whose one file stands as the encoder. */
  codebooks?: number;
}

export const ROLES = ["encoder", "stats", "quantizer"] as const;

export type FileRole = (typeof ROLES)[number];

export type PresetPart = HubSnapshot | HubFile | PublishedFile | BundledFile;

interface Weights {
  family: string;
  licence: string;
}

export interface HubSnapshot extends Weights {
  source: "hub";
  name: string;
  /** A commit, which pins every file's content; or `main` where none is known. */
  revision: string;
}

export interface HubFile extends Weights {
  source: "hub-file";
  name: string;
  /** A commit, or `main` where none is known. */
  revision: string;
  /** Within the repository. */
  path: string;
  /** Its name in our cache, for a copy that the user adds. */
  file: string;
  sha256: string | null;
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

/** The bits a second, if every token takes the same number. */
export function bitrateOf({ frameRate, codebookSize, codebooks = 1, strides }: Preset): number {
  const tokensPerFrame = strides ? sumOf(strides.map((stride) => 1 / stride)) : codebooks;
  return frameRate * tokensPerFrame * Math.log2(codebookSize);
}

export function partsOf(preset: Preset): { role: FileRole; part: PresetPart }[] {
  return ROLES.flatMap((role) => (preset[role] ? [{ role, part: preset[role] }] : []));
}

/**
 * Checks a file that has no published hash, by reading it as the preset would.
 * @throws {@link SpeechError} `MODEL_MISMATCH` if it cannot fill that role.
 */
export async function checkContent(preset: Preset, role: FileRole, path: string, shownAs = path): Promise<void> {
  const problem = await problemWith(preset, role, path).catch((error) => messageOf(error).replaceAll(path, shownAs));
  if (problem) throw new SpeechError("MODEL_MISMATCH", `${shownAs} is not the ${role} of ${preset.name}: ${problem}`);
}

async function problemWith(preset: Preset, role: FileRole, path: string): Promise<string | undefined> {
  const { layer, codebooks } = preset;
  const codec = codebooks ? await readModel("codec", path) : undefined;
  const spec = codec?.encoder ?? (await (role === "stats" ? readStats(path) : readModel(role, path, { layer })));
  if (spec.isProgram) return "it is a TorchScript program, and a preset never runs one.";
  const family = preset[role]?.family;
  if (spec.family !== family) return `it holds a ${spec.family} model, not a ${family} one.`;
  const { sampleRate = preset.sampleRate } = spec.settings;
  if (sampleRate !== preset.sampleRate) return `it runs at ${sampleRate} Hz, not ${preset.sampleRate}.`;
  if (codec) await readModel("codec", path, { codebooks });
  return spec.width === preset.width ? undefined : `its width is ${spec.width}, not ${preset.width}.`;
}
