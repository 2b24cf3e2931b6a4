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
