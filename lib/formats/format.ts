import { usageError } from "../core/index.js";
import type { PendingFile } from "../io/pending-file.js";
import type { ByteSource } from "../io/source.js";
import { frameSize, type Layout } from "../tokens/layout.js";
import type { TokenEntry } from "./entry.js";
import type { FieldTypes } from "./field-types.js";
import type { Row } from "./sink.js";

/** Writes the rows of one data file. */
export interface RowWriter {
  write(row: Row): Promise<void>;
  /** Adds what can be known only after the last row. */
  finish?(recipe: object | undefined): Promise<void>;
}

export interface Writer {
  holds: readonly Layout["kind"][];
  /** Whether rows are identified only by position. If there is a recipe, it and the ids go into sidecar files. */
  positional: boolean;
  /** Whether `finish` writes the recipe into the file. */
  embedsRecipe?: boolean;
  /** Whether the recipe goes beside the file, though the format is not positional. */
  recipeBeside?: boolean;
  /** Whether run lengths go to a second file of the same format, though that is not positional. */
  runsBeside?: boolean;
  /** Whether it writes the fields that a row has kept. */
  holdsFields?: boolean;
  /** Throws if an utterance can't be written, whatever its result. */
  checkRow?(row: Row): void;
  /** Says why the file at `path` looks like a corpus, and no earlier result. It is then never written over. */
  signOfCorpus?(path: string): Promise<string | undefined>;
  /** Throws if rows of this layout don't fit the format. */
  checkLayout?(layout: Layout, out: string): void;
  /**
   * @param sidecar - Makes another file, which appears together with this one.
   * @param fields - The types of the fields that the rows will have.
   */
  write(
    file: PendingFile,
    layout: Layout,
    sidecar: (path: string) => Promise<PendingFile>,
    fields?: FieldTypes,
  ): Promise<RowWriter>;
}

export interface Reader {
  /** @param head - The file's first bytes, one character for each. */
  recognises(head: string, path: string): boolean | Promise<boolean>;
  /** @param withLabels - Whether the entries need their `labels`, where the format has any. */
  read(file: ByteSource, withLabels?: boolean): AsyncGenerator<TokenEntry>;
}

/** A kind of file that --out can name. */
export interface Format extends Writer, Reader {
  extension: string;
  /** The extension of a second file, without which this one is no result. */
  companion?: string;
}

export function requireOneCodebook(extension: string, layout: Layout, out: string): void {
  if (frameSize(layout) === 1) return;
  const cause = `A ${extension} file holds one codebook, but this model has ${frameSize(layout)}`;
  throw usageError(`${out}: ${cause}. Have \`tokenize\` or \`export\` write .npz or .jsonl instead.`);
}
