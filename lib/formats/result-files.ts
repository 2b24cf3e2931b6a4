import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { PendingFile } from "../io/pending-file.js";
import { hasRunLengths, type Layout, RUNS_LAYOUT } from "../tokens/layout.js";
import type { FieldTypes } from "./field-types.js";
import type { RowWriter, Writer } from "./format.js";
import { recipePathBeside, runsPathOf, withExtension } from "./names.js";
import { sharedStemWarning } from "./shared-stem.js";
import type { Row } from "./sink.js";
import { formatOf } from "./table.js";

interface Parts {
  writer: RowWriter;
  runsWriter?: RowWriter;
  data: PendingFile;
  /** The sidecars that describe a file. Only a positional format needs its ids there. */
  description?: { ids?: PendingFile; recipe: PendingFile };
  sidecars: PendingFile[];
  /** Whether an earlier result of this name may have had run lengths beside it, which this one has not. */
  dropsRuns: boolean;
}

/** One data file and its sidecars. */
export class ResultFiles {
  /** How many rows with a result have been written. */
  rows = 0;
  #isSealed = false;

  private constructor(private readonly parts: Parts) {}

  /** `described` says whether the recipe, and the ids of a positional format, go beside it. */
  static async create(
    path: string,
    format: Writer,
    layout: Layout,
    { described, tag, fields }: { described: boolean; tag?: string; fields?: FieldTypes },
  ): Promise<ResultFiles> {
    const data = await PendingFile.create(path, tag);
    const sidecars: PendingFile[] = [];
    const sidecar = async (sidecarPath: string) => {
      const file = await PendingFile.create(sidecarPath, tag);
      sidecars.push(file);
      return file;
    };
    try {
      const { positional, runsBeside = positional } = format;
      const description = described
        ? {
            ...(positional && { ids: await sidecar(withExtension(path, ".ids")) }),
            recipe: await sidecar(positional ? withExtension(path, ".recipe.json") : recipePathBeside(path)),
          }
        : undefined;
      const runsWriter =
        runsBeside && hasRunLengths(layout)
          ? await format.write(await sidecar(runsPathOf(path)), RUNS_LAYOUT, sidecar)
          : undefined;
      const writer = await format.write(data, layout, sidecar, fields);
      const dropsRuns = runsBeside && !runsWriter;
      return new ResultFiles({ data, description, sidecars, writer, runsWriter, dropsRuns });
    } catch (error) {
      for (const file of [data, ...sidecars]) await file.discard();
      throw error;
    }
  }

  get path(): string {
    return this.parts.data.path;
  }

  get size(): number {
    return this.parts.data.size;
  }

  async write(row: Row): Promise<void> {
    if (row.data) this.rows++;
    await this.parts.writer.write(row);
    await this.parts.runsWriter?.write({ ...row, data: row.runLengths });
    await this.parts.description?.ids?.append(idLine(row.id));
  }

  /** Finishes and syncs the files. Every step that can fail for lack of space happens here, before `publish`. */
  async seal(recipe: object | undefined): Promise<void> {
    if (this.#isSealed) return;
    this.#isSealed = true;
    await this.parts.writer.finish?.(recipe);
    await this.parts.runsWriter?.finish?.(undefined);
    await this.parts.description?.recipe.append(`${JSON.stringify(recipe, null, 2)}\n`);
    for (const file of this.#files()) await file.seal();
  }

  async publish(warn: (message: string) => void): Promise<void> {
    const { data, description, sidecars } = this.parts;
    const warning = description?.ids && (await sharedStemWarning(data.path, Object.values(description)));
    const stale = this.parts.dropsRuns ? earlierRunLengths(data.path) : [];
    await data.publish(sidecars);
    await Promise.allSettled(stale.map((path) => rm(path)));
    if (warning) warn(warning);
  }

  async discard(): Promise<void> {
    for (const file of this.#files()) await file.discard();
  }

  #files(): PendingFile[] {
    return [this.parts.data, ...this.parts.sidecars];
  }
}

/** The run-length files of the result now at `path`. A file with its own recipe is a separate result, and is spared. */
function earlierRunLengths(path: string): string[] {
  const runs = runsPathOf(path);
  if (!existsSync(path) || [withExtension(runs, ".recipe.json"), recipePathBeside(runs)].some(existsSync)) return [];
  const companion = formatOf(path)?.companion;
  return companion ? [runs, withExtension(runs, companion)] : [runs];
}

/** Formats an id as one line. It becomes a JSON string if it starts with a quote or might be read as several lines. */
function idLine(id: string): string {
  if (!/^"|[\p{Cc}\u2028\u2029]/u.test(id)) return `${id}\n`;
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(id).replace(/[\p{Cc}\u2028\u2029]/gu, escaped)}\n`;
}
