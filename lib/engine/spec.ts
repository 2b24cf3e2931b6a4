import type { TensorRef } from "../io/tensor.js";

export type Activation = "gelu" | "gelu_tanh" | "relu" | "swish";

export type Setting = number | boolean | string | number[];

/** A model in neutral terms, whatever file it came from. Each family names its own settings and tensors. */
export interface ModelSpec {
  family:
    | "wav2vec2"
    | "whisper"
    | "w2v-bert"
    | "encodec"
    | "encodec-decoder"
    | "identity"
    | "stats"
    | "repcodec"
    | "semantic-codec"
    | "kmeans"
    | "torchscript";
  /** Everything that decides the output and that tensor shapes do not tell. Never a path. */
  settings: Record<string, Setting>;
  /** Only the tensors that will run. */
  tensors: Record<string, TensorRef>;
  /** The file or folder it was read from: for messages, and the program itself for TorchScript. */
  path: string;
  /** What had to be assumed, for the user to see. */
  warnings: string[];
  /** What `speechtok train` wrote into the file. */
  notes?: Record<string, unknown>;
}

/** From 1: the output of this block. `final` is the model's own output: the last block's, after any final norm. */
export type Layer = number | "final";

export interface EncoderSpec extends ModelSpec {
  layer: Layer;
  /** Which model of its family the checkpoint says it is: `wav2vec2`, `hubert`, `data2vec` or `wavlm`. */
  lineage?: string;
}

/** The size of the frames that an encoder gives or a quantizer takes. Undefined for TorchScript. */
export function widthOf({ tensors }: ModelSpec): number | undefined {
  if (tensors.mean) return Math.max(...tensors.mean.shape);
  if (tensors["lstm.0.input.bias"]) return tensors["output.bias"]?.shape[0];
  return (tensors["blocks.0.query.weight"] ?? tensors["input.weight"] ?? tensors["codebook.0"])?.shape[1];
}
