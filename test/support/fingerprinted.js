import { fixtures } from "./files.js";
import { CHECKS, EXPORT_CHECKS, WHOLE } from "./golden.js";

const encoder = (name) => [name, { encoder: fixtures("checkpoints/encoders", name), layer: 1 }];

/** The options of each model that fixtures/fingerprints.json pins, by name. */
export const FINGERPRINTED = Object.fromEntries([
  ...[...CHECKS, ...EXPORT_CHECKS].map(({ name, options }) => [name, options]),
  ...["hubert", "hubert-omegaconf.pt", "wavlm", "wavlm-microsoft.pt"].map(encoder),
  ["in bf16", { ...WHOLE.options, precision: "bf16" }],
  ["with an overlap", { ...WHOLE.options, chunkOverlap: 1.5 }],
  ["with repeats merged", { ...WHOLE.options, dedup: true }],
  ["of several layers", { encoder: WHOLE.options.encoder, layers: [3, 1] }],
]);
