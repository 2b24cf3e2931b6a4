export { describeRows, isStore, readStore, requireStoreOrEmpty } from "./description.js";
export { exportStore } from "./export.js";
export { Spool } from "./spool.js";
export { StoreSink } from "./store-sink.js";
export { type Survey, surveyStore, unfinishedShards } from "./survey.js";
