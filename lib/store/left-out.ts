// What to tell a user whose latest run has left rows of earlier runs out of the store's listing.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { counted, shellWord } from "../core/index.js";
import { isHubAddress } from "../corpus/dataset/hub.js";
import { STDIN } from "../corpus/stdin.js";
import type { Store } from "./description.js";
import type { Inputs, Run } from "./runs.js";

/** Longer lists of inputs are not recorded: a glob may name a whole corpus, and a run's state is saved often. */
const MOST_INPUTS = 64;

/** A run's inputs, and the earlier runs' inputs that they don't cover. Undefined if a command could not repeat them. */
export function inputsOf(given: readonly string[] | undefined, previous: Run | undefined): Inputs | undefined {
  if (!given || given.length > MOST_INPUTS || given.includes(STDIN)) return undefined;
  const own = given.map((input) => (isHubAddress(input) ? input : resolve(input)));
  const isCovered = (input: string) => own.some((other) => input === other || input.startsWith(`${other}/`));
  // An earlier input that no longer exists was moved or mistyped, so it is forgotten.
  const isThere = (input: string) => isHubAddress(input) || existsSync(input);
  const before = [...(previous?.inputs?.earlier ?? []), ...(previous?.inputs?.own ?? [])];
  return { own, earlier: before.filter((input) => !isCovered(input) && isThere(input)).slice(-MOST_INPUTS) };
}

export function leftOverWarning(store: Store, count: number, inputs: Inputs | undefined): string {
  const fact = `${store.path} holds ${counted(count, "utterance")} that its latest run did not list.`;
  const effect = "export and report leave those out, but a reader of the folder's Parquet files sees them.";
  return `${fact} ${effect} ${adviceToKeepBoth(store, inputs)}`;
}

export function replacedWarning(store: Store, count: number, inputs: Inputs): string {
  const fact = `This run replaced ${counted(count, "utterance")} in ${store.path} by other audio of the same id.`;
  return `${fact} ${adviceToKeepBoth(store, inputs)}`;
}

export function movedWarning(store: Store, count: number, example: string): string {
  const fact = `The split of ${counted(count, "utterance")} in ${store.path} has changed, such as that of ${example}.`;
  return `${fact} Files that were exported before have the old splits.`;
}

export function unverifiedWarning(store: Store, count: number): string {
  const fact = `${counted(count, "utterance")} in ${store.path} came from release 0.1.0, which knew a file only by its name, size and time.`;
  return `${fact} They count as done, though the inputs are new. If these are other recordings, give another --out.`;
}

export function adviceToKeepBoth({ path, layout }: Store, inputs: Inputs | undefined): string {
  if (!inputs?.earlier.length) {
    const cure = "To keep them, run the job with all of its inputs at once, and no narrower selection.";
    return `${cure} If you did, they are copies under earlier ids or of removed files, and an export lacks nothing.`;
  }
  const command = layout.kind === "tokens" ? "tokenize" : "features";
  const words = [command, ...inputs.earlier, ...inputs.own, "--model", path, "--out", path];
  return `To keep both, name all the inputs in one run, with any input flags that they need: speechtok ${words.map(shellWord).join(" ")}`;
}
