import { SpeechError } from "../core/errors.js";

/** The bytes do not hold together as their format requires. */
export function damaged(path: string, cause: string): SpeechError {
  return new SpeechError("MODEL_INVALID", `${path} is cut short or damaged: ${cause}. Download or copy it again.`);
}

export function invalid(path: string, cause: string, cure: string): SpeechError {
  return new SpeechError("MODEL_INVALID", `${path} ${cause}. ${cure}.`);
}

export function unsupported(path: string, what: string, cure: string): SpeechError {
  return new SpeechError("MODEL_UNSUPPORTED", `${path} holds ${what}, which speechtok does not support. ${cure}.`);
}

export function unsupportedEncoder(path: string, what: string): SpeechError {
  const cure =
    "Use a wav2vec 2.0, HuBERT, data2vec-audio, WavLM, Whisper or w2v-BERT 2.0 checkpoint, or a TorchScript export of this one";
  return unsupported(path, what, cure);
}

export function overLimit(path: string, what: string, limit: number): SpeechError {
  const cause = `is over the limit of ${limit.toLocaleString("en-US")} ${what}`;
  return invalid(path, cause, "No known model comes near that: check that it is the right file, and whole");
}

/** An encoder was given where a quantizer belongs, or the reverse. */
export function swapped(path: string, found: string, belongsTo: "encoder" | "quantizer" | "codec"): SpeechError {
  const wanted = { encoder: "a quantizer", quantizer: "an encoder", codec: "an encoder or a quantizer alone" }[
    belongsTo
  ];
  return new SpeechError("MODEL_MISMATCH", `${path} is ${found}, not ${wanted}. Give it as --${belongsTo}.`);
}
