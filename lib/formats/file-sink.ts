import { SpeechError } from "../core/index.js";
import { requireWritable } from "../io/pending-file.js";
import type { Layout } from "../tokens/layout.js";
import type { FieldTypes } from "./field-types.js";
import type { Writer } from "./format.js";
import type { Training } from "./hubert-labels.js";
import { fillName, SPLIT } from "./names.js";
import { ResultFiles } from "./result-files.js";
import type { Candidate, Row, RowSink, Ticket } from "./sink.js";

export interface SinkOptions {
  layout: Layout;
  /** The index that fills `{shard}`. */
  shard?: number;
  /** Makes a .km come with its .tsv and dictionary. */
  training?: Training;
  /** Called once, by `commit`, and only for formats that keep the recipe. Without it, no ids are written either. */
  recipe?: () => Promise<object>;
  /** The types of the fields that the rows will have. */
  fields?: FieldTypes;
  /** Marks the temporary names. */
  tag?: string;
  warn: (message: string) => void;
}

/** Writes to one file, or to one per split. */
export class FileSink implements RowSink {
  readonly #results = new Map<string, ResultFiles>();
  /** False during a step and for good if it fails, so that half a row can never be committed. */
  #usable = true;

  private constructor(
    readonly pathOf: (split: string) => string,
    private readonly format: Writer,
    private readonly options: SinkOptions,
  ) {
    format.checkLayout?.(options.layout, pathOf(SPLIT));
  }

  /** Opens one file, in whose path nothing is a placeholder. */
  static async at(path: string, format: Writer, options: SinkOptions): Promise<FileSink> {
    const sink = new FileSink(() => path, format, options);
    await sink.#resultFor("");
    return sink;
  }

  static async open(template: string, format: Writer, options: SinkOptions): Promise<FileSink> {
    const sink = new FileSink((split) => fillName(template, split, options.shard), format, options);
    if (template.includes(SPLIT)) {
      // File names depend on the rows' splits, so for now check only that their common folder is writable.
      const sharedStart = fillName(template.slice(0, template.indexOf(SPLIT)), "", options.shard);
      await requireWritable(sharedStart + SPLIT, options.tag);
    } else {
      await sink.#resultFor("");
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
    await (await this.#resultFor(row.split)).write(row);
    this.#usable = true;
  }

  async commit(): Promise<string[]> {
    this.#beginStep();
    const { recipe, warn } = this.options;
    const { positional, embedsRecipe } = this.format;
    const content = (positional || embedsRecipe) && this.#results.size > 0 ? await recipe?.() : undefined;
    // No earlier output is replaced until every new file is whole on the disk.
    for (const result of this.#results.values()) await result.seal(content);
    for (const result of this.#results.values()) await result.publish(warn);
    return this.destinations();
  }

  destinations(): string[] {
    return [...this.#results.keys()];
  }

  async discard(): Promise<void> {
    this.#usable = false;
    for (const result of this.#results.values()) await result.discard();
  }

  #beginStep(): void {
    if (!this.#usable) throw new SpeechError("INTERNAL", `The output ${this.pathOf(SPLIT)} is busy, failed or closed.`);
    this.#usable = false;
  }

  async #resultFor(split: string): Promise<ResultFiles> {
    const path = this.pathOf(split);
    const { layout, recipe, tag, fields } = this.options;
    const described = this.format.positional && recipe !== undefined;
    const result =
      this.#results.get(path) ?? (await ResultFiles.create(path, this.format, layout, { described, tag, fields }));
    this.#results.set(path, result);
    return result;
  }
}
