// The helpers that every folder uses. The option checks load zod, so they are imported from their own files.

export * from "./abort.js";
export * from "./errors.js";
export type * from "./jobs.js";
export * from "./json.js";
export * from "./numbers.js";
export * from "./on-exit.js";
export type * from "./options.js";
export * from "./paths.js";
export * from "./reword.js";
export * from "./utterance.js";
export * from "./wording.js";
