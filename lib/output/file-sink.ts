import { SpeechError } from "../errors.js";
import type { Format } from "./format.js";
import { fillName, SPLIT } from "./names.js";
import { PendingFile } from "./pending-file.js";
import { ResultFiles } from "./result-files.js";
import type { Layout, Row, Sink } from "./sink.js";

export interface SinkOptions {
  layout: Layout;
  /** The index that fills `{shard}`. */
  shard?: number;
  /** Called once, by `commit`, and only for formats that keep the recipe. */
  recipe: () => Promise<object>;
  /** Told what the user should know though nothing failed. By default it goes to stderr. */
  warn?: (message: string) => void;
}

/** Writes to one file, or to one per split. */
export class FileSink implements Sink {
  readonly #template: string;
  readonly #format: Format;
  readonly #options: SinkOptions;
  readonly #results = new Map<string, ResultFiles>();
  /** False during a step and for good if it fails, so that half a row can never be committed. */
  #usable = true;

  private constructor(template: string, format: Format, options: SinkOptions) {
    this.#template = template;
    this.#format = format;
    this.#options = options;
  }

  static async open(template: string, format: Format, options: SinkOptions): Promise<FileSink> {
    const sink = new FileSink(template, format, options);
    if (template.includes(SPLIT)) {
      // No name is known before the first row, but the last folder that all of them share can be tried.
      const sharedStart = fillName(template.slice(0, template.indexOf(SPLIT)), "", options.shard);
      await (await PendingFile.create(sharedStart + SPLIT)).discard();
    } else {
      await sink.#resultFor("");
    }
    return sink;
  }

  async write(row: Row): Promise<void> {
    this.#beginStep();
    await (await this.#resultFor(row.split)).write(row);
    this.#usable = true;
  }

  async commit(): Promise<string[]> {
    this.#beginStep();
    const { recipe, warn = (message) => console.error(`Warning: ${message}`) } = this.#options;
    const content = this.#format.positional && this.#results.size > 0 ? await recipe() : undefined;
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
    if (!this.#usable) throw new SpeechError("INTERNAL", `The output ${this.#template} is busy, failed or closed.`);
    this.#usable = false;
  }

  async #resultFor(split: string): Promise<ResultFiles> {
    const path = fillName(this.#template, split, this.#options.shard);
    const result = this.#results.get(path) ?? (await ResultFiles.create(path, this.#format, this.#options.layout));
    this.#results.set(path, result);
    return result;
  }
}
