import type { SpeechError } from "../../core/errors.js";
import { unsupported, withCodes } from "../../io/problems.js";

/** For `catch`: gives a fault of a file the code that it has when the file is a model's. */
export const asModelError: (error: unknown) => never = withCodes({
  absent: "MODEL_NOT_FOUND",
  invalid: "MODEL_INVALID",
  unsupported: "MODEL_UNSUPPORTED",
});

export function unsupportedEncoder(path: string, what: string): SpeechError {
  return unsupported(path, what, "Export it as TorchScript, by which any encoder can run");
}
