export {
  describeRows,
  isStore,
  keepBpe,
  readStore,
  readTokenStore,
  recipeOfResult,
  requireStoreOrEmpty,
  type Store,
  storeReduction,
} from "./description.js";
export { adviceToKeepBoth, leftOverWarning } from "./left-out.js";
export { readRows } from "./read.js";
export { readRuns } from "./runs.js";
export { Spool } from "./spool.js";
export { StoreSink } from "./store-sink.js";
export { type Survey, surveyStore, unfinishedShards } from "./survey.js";
