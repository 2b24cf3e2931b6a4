// The table of families. native/families/table.cpp has the same names.

import type { ModelSpec } from "../engine/spec.js";
import { dac } from "./dac.js";
import { encodec } from "./encodec/index.js";
import { exportedCodec, exportedEncoders, exportedQuantizers } from "./exports/index.js";
import type { Family } from "./family.js";
import { kmeans } from "./kmeans.js";
import { mimi } from "./mimi/index.js";
import { repcodec } from "./repcodec/index.js";
import { s3 } from "./s3/index.js";
import { semanticCodec } from "./semantic-codec.js";
import { snac } from "./snac.js";
import { w2vBert } from "./w2v-bert.js";
import { wav2vec2 } from "./wav2vec2/index.js";
import { whisper } from "./whisper/index.js";
import { xcodec2 } from "./xcodec2.js";

export const FAMILIES: readonly Family[] = [
  wav2vec2,
  whisper,
  w2vBert,
  ...exportedEncoders,
  semanticCodec,
  repcodec,
  kmeans,
  ...exportedQuantizers,
  // moshi's file has EnCodec's keys too, so Mimi must be asked first.
  mimi,
  encodec,
  dac,
  snac,
  s3,
  xcodec2,
  exportedCodec,
];

/** The family of an encoder's description, which may be a codec's. The stand-in for given features has none. */
export function familyOfEncoder({ family }: Pick<ModelSpec, "family">): Family | undefined {
  return FAMILIES.find(({ name, role }) => name === family && role !== "quantizer");
}

/** Undefined for the quantizer of a codec that has its own kind. */
export function familyOfQuantizer({ family }: Pick<ModelSpec, "family">): Family | undefined {
  return FAMILIES.find(({ name, role }) => name === family && role === "quantizer");
}
