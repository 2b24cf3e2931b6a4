const MIB = 2 ** 20;

/** What a file may declare. Each is far above real use, and keeps a damaged file from taking all time or memory. */
export const LIMITS = {
  /** Bytes of text in one pickle. Array data is stepped over and does not count. */
  pickleTextBytes: 64 * MIB,
  /** Opcodes in one file's pickles. A released encoder with its optimizer state has about 100,000. */
  pickleOpcodes: 2_000_000,
  pickleMemoEntries: 1_000_000,
  pickleNesting: 1000,
  pickleIntegerBytes: 1024,
  zipDirectoryBytes: 16 * MIB,
  /** One deflated zip member, or a compressed joblib file, once inflated. */
  inflatedBytes: 512 * MIB,
  /** The total for all the deflated members that are read from one zip. */
  inflatedTotalBytes: 16 * 1024 * MIB,
  safetensorsHeaderBytes: 16 * MIB,
  /** Fields in an ONNX file. A tensor's data is one field. S3Tokenizer's graphs have under 50,000. */
  protobufFields: 500_000,
  npyHeaderBytes: 65_536,
  jsonBytes: 16 * MIB,
  /** The largest published text tokenizers have about 35 MB. */
  textTokenizerBytes: 256 * MIB,
  /** The JSON of an exported graph. Most of it is stack traces, and a large model has some megabytes. */
  graphBytes: 128 * MIB,
  graphSteps: 200_000,
  /** Levels of graphs within graphs, and of brackets in a condition on an input's size. */
  graphNesting: 200,
  guardCharacters: 100_000,
  yamlBytes: 65_536,
  yamlAliases: 100,
  yamlNesting: 64,
  tensorAxes: 32,
  tensorElements: 2 ** 31 - 1,
  /** A whole number in a config, such as a width, a kernel, a stride or a rate. */
  size: 2 ** 24,
} as const;
