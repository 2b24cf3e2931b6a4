import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { SpeechError } from "../core/index.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { requireWritable } from "../io/pending-file.js";
import { outputFailure } from "../io/write-failure.js";
import type { Layout } from "../tokens/layout.js";
import type { FieldTypes } from "./field-types.js";
import type { Writer } from "./format.js";
import type { Training } from "./hubert-labels.js";
import { fillName, SPLIT } from "./names.js";
import { ResultFiles } from "./result-files.js";
import type { Packing } from "./sequences.js";
import type { Candidate, Row, RowSink, Ticket } from "./sink.js";

/** With `{part}` in the name, a file ends at whichever of these it reaches first. */
const PART_LIMIT = { utterances: 10_000, bytes: 2 ** 30 };

export interface SinkOptions {
  layout: Layout;
  /** The index that fills `{shard}`. */
  shard?: number;
  /** Makes a .km come with its .tsv and dictionary. */
  training?: Training;
  /** Set if the rows are a language model's sequences. */
  sequences?: Packing;
  /** Called when a file is complete, and only for formats that keep the recipe. Without it, no ids are written either. */
  recipe?: () => Promise<object>;
  /** The types of the fields that the rows will have. */
  fields?: FieldTypes;
  /** No file may replace one of these, whatever its placeholders become. */
  inputs?: readonly string[];
  /** Marks the temporary names. */
  tag?: string;
  warn: (message: string) => void;
}

/** Writes to one file, or to one for each split and part. */
export class FileSink implements RowSink {
  /** The files of each split, under the path of its first part. */
  readonly #parts = new Map<string, { split: string; files: ResultFiles[] }>();
  #latest?: { split: string; files: ResultFiles[] };
  #recipe?: Promise<object>;
  readonly #hasParts: boolean;
  /** False during a step and for good if it fails, so that half a row can never be committed. */
  #usable = true;

  private constructor(
    readonly pathOf: (split: string, part?: number) => string,
    private readonly format: Writer,
    private readonly options: SinkOptions,
  ) {
    format.checkLayout?.(options.layout, pathOf(SPLIT));
    this.#hasParts = pathOf(SPLIT, 0) !== pathOf(SPLIT, 1);
  }

  /** Opens one file, in whose path nothing is a placeholder. */
  static async at(path: string, format: Writer, options: SinkOptions): Promise<FileSink> {
    const sink = new FileSink(() => path, format, options);
    await sink.#filesOf("");
    return sink;
  }

  static async open(template: string, format: Writer, options: SinkOptions): Promise<FileSink> {
    const sink = new FileSink((split, part) => fillName(template, split, options.shard, part), format, options);
    if (template.includes(SPLIT)) {
      // File names depend on the rows' splits, so for now check only that their common folder is writable.
      const sharedStart = fillName(template.slice(0, template.indexOf(SPLIT)), "", options.shard);
      await requireWritable(sharedStart + SPLIT, options.tag);
    } else {
      await sink.#filesOf("");
    }
    return sink;
  }

  /** Throws if this utterance could not be written. */
  admit(utterance: Candidate): Ticket {
    this.format.checkRow?.(utterance);
    return this;
  }

  async write(row: Row): Promise<void> {
    this.#beginStep();
    const { split } = row;
    if (this.#latest?.split !== split) this.#latest = { split, files: await this.#filesOf(split) };
    const { files } = this.#latest;
    const last = files.at(-1) as ResultFiles;
    const isFull = last.rows >= PART_LIMIT.utterances || last.size >= PART_LIMIT.bytes;
    if (isFull && row.data && this.#hasParts) {
      await this.#seal(last);
      files.push(await this.#create(this.pathOf(split, files.length)));
    }
    await files.at(-1)?.write(row);
    this.#usable = true;
  }

  async commit(): Promise<string[]> {
    this.#beginStep();
    // No earlier output is replaced until every new file is whole on the disk.
    for (const result of this.#results()) await this.#seal(result);
    const stale = this.#hasParts ? this.#laterParts() : [];
    for (const path of stale) await this.#requireReplaceable(path);
    for (const result of this.#results()) await result.publish(this.options.warn);
    for (const path of stale) await rm(path).catch((error) => Promise.reject(outputFailure(path, error)));
    return this.destinations();
  }

  destinations(): string[] {
    return this.#results().map(({ path }) => path);
  }

  async discard(): Promise<void> {
    this.#usable = false;
    for (const result of this.#results()) await result.discard();
  }

  #results(): ResultFiles[] {
    return [...this.#parts.values()].flatMap(({ files }) => files);
  }

  #beginStep(): void {
    if (!this.#usable) throw new SpeechError("INTERNAL", `The output ${this.pathOf(SPLIT)} is busy, failed or closed.`);
    this.#usable = false;
  }

  async #filesOf(split: string): Promise<ResultFiles[]> {
    const path = this.pathOf(split);
    const parts = this.#parts.get(path) ?? { split, files: [await this.#create(path)] };
    this.#parts.set(path, parts);
    return parts.files;
  }

  async #create(path: string): Promise<ResultFiles> {
    await this.#requireReplaceable(path);
    const { layout, recipe, tag, fields } = this.options;
    const { positional, recipeBeside = positional } = this.format;
    return ResultFiles.create(path, this.format, layout, { described: recipeBeside && !!recipe, tag, fields });
  }

  async #seal(result: ResultFiles): Promise<void> {
    const { positional, embedsRecipe, recipeBeside } = this.format;
    if (positional || embedsRecipe || recipeBeside) this.#recipe ??= this.options.recipe?.();
    await result.seal(await this.#recipe);
  }

  /** The last parts of an earlier, longer result would pass for parts of this one. */
  #laterParts(): string[] {
    const paths: string[] = [];
    for (const { split, files } of this.#parts.values()) {
      for (let part = files.length; existsSync(this.pathOf(split, part)); part++) paths.push(this.pathOf(split, part));
    }
    return paths;
  }

  async #requireReplaceable(path: string): Promise<void> {
    if (!existsSync(path)) return;
    refuseOverwriting(path, this.options.inputs ?? []);
    // A damaged file is no corpus.
    const sign = await this.format.signOfCorpus?.(path).catch(() => undefined);
    if (sign === undefined) return;
    const problem = `${path} is no result of speechtok (${sign}), and may be a corpus, so it is left as it is.`;
    throw new SpeechError("OUTPUT_FAILED", `${problem} Choose another --out, or remove it.`);
  }
}
