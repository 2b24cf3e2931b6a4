import { join } from "node:path";
import { frameCount, hasRunLengths } from "../output/format.js";
import { column, type FullRow, LABEL_COLUMNS, ParquetTable } from "../output/parquet-table.js";
import { PendingFile } from "../output/pending-file.js";
import type { Store } from "./description.js";

export const FINGERPRINT_KEY = "speechtok.fingerprint";

/** A part is closed once it is this large. */
export const PART_BYTES = 128 << 20;

export type PartRow = FullRow & { stamp: string };

/** One part, which appears when it is whole. */
export class PartWriter {
  readonly #file: PendingFile;
  readonly #table: ParquetTable<PartRow>;
  readonly #fingerprint: string;

  private constructor(file: PendingFile, { layout, recipe }: Store) {
    this.#file = file;
    this.#fingerprint = recipe.fingerprint;
    this.#table = new ParquetTable<PartRow>(file, layout, [
      ...LABEL_COLUMNS,
      column("frames", "INT32", "REQUIRED", (row) => frameCount(row, layout)),
      column("stamp", "string", "REQUIRED", (row) => row.stamp),
      ...(hasRunLengths(layout) ? [column<PartRow>("runs", "INT32", "REQUIRED", (row) => row.runLengths?.length)] : []),
    ]);
  }

  /** @param run - Marks the temporary file, so that it can be removed once that run is dead. */
  static async create(store: Store, name: string, run: string): Promise<PartWriter> {
    return new PartWriter(await PendingFile.create(join(store.path, name), run), store);
  }

  get full(): boolean {
    return this.#file.size >= PART_BYTES;
  }

  write(row: PartRow): Promise<void> {
    return this.#table.write(row);
  }

  async publish(): Promise<void> {
    await this.#table.finish([{ key: FINGERPRINT_KEY, value: this.#fingerprint }]);
    await this.#file.seal();
    await this.#file.publish();
  }

  discard(): Promise<void> {
    return this.#file.discard();
  }
}
