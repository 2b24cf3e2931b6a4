// The rows that an export takes: those of one or several stores of one recipe, or of some of their splits.

import { realpathSync } from "node:fs";
import { join } from "node:path";
import { SpeechError, sumOf, usageError } from "../core/index.js";
import { SeenIds } from "../corpus/seen-ids.js";
import { flagsOfSegmenting } from "../corpus/segmenting/settings.js";
import type { FieldTypes } from "../formats/field-types.js";
import type { Row } from "../formats/sink.js";
import { recipeDifferences } from "../recipes/recipe.js";
import { readStore, type Store } from "./description.js";
import { fieldTypesOf } from "./part-fields.js";
import { readRows } from "./read.js";
import { requireFinished, type Survey, surveyStore } from "./survey.js";

/** Reads the stores' descriptions, and checks that their rows can be joined. */
export async function readAlike(paths: readonly string[]): Promise<[Store, ...Store[]]> {
  const stores: Store[] = [];
  for (const path of paths) {
    const store = await readStore(path);
    const twin = stores.find((other) => realpathSync(other.path) === realpathSync(path));
    if (twin) throw usageError(`${twin.path} and ${path} are the same store. Name it once.`);
    const [first = store] = stores;
    if (first.recipe.fingerprint !== store.recipe.fingerprint) {
      const differences = recipeDifferences(first.recipe, store.recipe, ["in the first", "in the second"]);
      const problem = `${first.path} and ${path} are of different recipes: ${differences.join("; ")}.`;
      throw new SpeechError("MODEL_MISMATCH", `${problem} Export them apart, or tokenize with --model ${first.path}.`);
    }
    stores.push(store);
  }
  return stores as [Store, ...Store[]];
}

export interface SelectionOptions {
  splits?: readonly string[];
  /** Whether a store may be unfinished. */
  partial?: boolean;
  warn(message: string): void;
}

export class Selection {
  private constructor(
    readonly surveys: Survey[],
    private readonly splits: readonly string[] | undefined,
  ) {}

  static async of(stores: Store[], { splits, partial, warn }: SelectionOptions): Promise<Selection> {
    const surveys: Survey[] = [];
    for (const store of stores) {
      const survey = await surveyStore(store);
      if (!partial) requireFinished(survey, "--partial");
      for (const name of survey.index.damaged) warn(`${join(store.path, name)} is damaged, so its rows are left out.`);
      surveys.push(survey);
    }
    return new Selection(surveys, splits);
  }

  get fields(): FieldTypes {
    return fieldTypesOf(this.surveys.flatMap(({ index }) => index.parts));
  }

  /** How the recordings were cut, if that was the same in all the stores. */
  get segmenting(): Store["segmenting"] {
    const all = this.surveys.map(({ store }) => store.segmenting);
    return new Set(all.map(flagsOfSegmenting)).size === 1 ? all[0] : undefined;
  }

  /** The number of rows. It is unknown where only some splits are taken. */
  get total(): number | undefined {
    return this.splits ? undefined : sumOf(this.surveys.map(({ done, failed, dropped }) => done + failed + dropped));
  }

  /**
   * Calls back for each row in turn. `clash` is set for a row whose id an earlier store has too.
   * @throws {@link SpeechError} `NO_INPUT`, after the last row, if a split does not exist.
   */
  async forEach(take: (row: Row, store: Store, clash?: SpeechError) => Promise<void>): Promise<void> {
    const { surveys, splits } = this;
    const seen = surveys.length > 1 ? new SeenIds() : undefined;
    const found = new Set<string>();
    const isWanted = (split: string) => found.add(split) && (splits?.includes(split) ?? true);
    for (const survey of surveys) {
      for await (const row of readRows(survey, splits && isWanted)) {
        const owner = row.data && seen?.claim(row.id, survey.store.path);
        const cure = "Export the stores apart, or tokenize one with other ids, as --ids path gives.";
        const clash = owner && `${survey.store.path} has an id that ${owner} has too. ${cure}`;
        await take(row, survey.store, clash ? new SpeechError("DUPLICATE_ID", clash) : undefined);
      }
    }
    const absent = splits?.find((split) => !found.has(split));
    if (absent === undefined) return;
    const places = surveys.map(({ store }) => store.path).join(" or ");
    const known = [...found].slice(0, 30).join(", ") || "none";
    throw new SpeechError("NO_INPUT", `There is no split "${absent}" in ${places}. The splits are: ${known}.`);
  }
}
