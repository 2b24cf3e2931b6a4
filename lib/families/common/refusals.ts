import type { SpeechError } from "../../core/index.js";
import { unsupported, withCodes } from "../../io/problems.js";

/** What a model may declare. Each is far above real use, and keeps a damaged file from taking all time or memory. */
export const MODEL_LIMITS = {
  shards: 1024,
  /** How many times over a model's tensors may use the same stored bytes, as tied weights do. */
  storageReuse: 64,
  interpolations: 32,
  convExpressionLength: 4096,
  convExpressionNesting: 16,
  convLayers: 64,
  /** The stages of a codec, each of which changes the rate. */
  stages: 16,
  /** Anything that a model repeats: blocks, residual units, codebooks and positional stages. */
  repeats: 1024,
} as const;

/** For `catch`: gives a fault of a file the code that it has when the file is a model's. */
export const asModelError: (error: unknown) => never = withCodes({
  absent: "MODEL_NOT_FOUND",
  invalid: "MODEL_INVALID",
  unsupported: "MODEL_UNSUPPORTED",
});

export function unsupportedEncoder(path: string, what: string): SpeechError {
  return unsupported(path, what, "Export it with torch.export or as TorchScript, by which any encoder can run");
}
