// What every other folder builds on. The checks of options are imported by their own files, since they load zod.

export * from "./abort.js";
export * from "./errors.js";
export * from "./json.js";
export * from "./numbers.js";
export * from "./on-exit.js";
export type * from "./options.js";
export * from "./paths.js";
export * from "./reword.js";
export * from "./utterance.js";
export * from "./wording.js";
