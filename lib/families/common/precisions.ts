// Limits on precision that several families share.

import type { Family } from "../family.js";

export const NO_INT8: Family["precisions"] = {
  allowed: ["fp32", "bf16x3", "bf16", "fp16", "int16"],
  // bench/precision.py measured this.
  reason: "it keeps under 99% of its tokens in int8",
};

export const CODEC_PRECISIONS: Family["precisions"] = {
  allowed: ["fp32", "bf16x3"],
  reason: "each codebook takes what the last one left, so that small errors change the later codes",
};
