// The description of a model that the engine takes. The families write it, whatever file the model came from.

import type { TensorRef } from "../io/tensor.js";

export type Activation = "gelu" | "gelu_tanh" | "relu" | "swish";

export type Setting = number | boolean | string | number[];

/**
 * One part of a model. Its family, settings and tensor names enter the fingerprint of every stored result, so none of
 * them may change once released.
 */
export interface ModelSpec {
  /** Names the code in native/families that runs it. */
  family: string;
  /** Everything that decides the output and that the tensors' shapes do not tell. It never holds a path. */
  settings: Record<string, Setting>;
  /** Only the tensors that will run. */
  tensors: Record<string, TensorRef>;
  /** The file or folder that it was read from. */
  path: string;
  /** Set if `path` is a program that holds its own weights, as TorchScript does. */
  isProgram?: true;
  /** For a model from torch.export: its steps. See Note [Graph text] in native/programs/graph.h. */
  graph?: string;
  /** For a model that is made of others, as the quantizers of several layers are. */
  parts?: ModelSpec[];
  /** The size of the frames that an encoder gives or a quantizer takes. TorchScript does not tell it. */
  width?: number;
  /** What had to be assumed, for the user to see. */
  warnings: string[];
  /** What `speechtok train` wrote into the file. */
  notes?: Record<string, unknown>;
}

/** A number from 1 is the output of that block. `final` is the model's own output, after any final norm. */
export type Layer = number | "final";

export interface EncoderSpec extends ModelSpec {
  /** Of several layers, this is the deepest. */
  layer: Layer;
  /** Set if a frame holds several layers side by side: the encoders that would give each of them alone. */
  eachLayer?: EncoderSpec[];
  /** Which model of its family the checkpoint says it is, such as `hubert` or `wavlm`. */
  lineage?: string;
}

export interface DecoderSpec extends ModelSpec {
  /** All the codebooks of the checkpoint, however many the tokens use. */
  codebooks: number;
  codebookSize: number;
  /** For codebooks of different rates: how many frames each one's codes last. */
  strides?: number[];
}
