import type { Store } from "./description.js";
import { isGone } from "./files.js";
import { DamagedPart, PartReader } from "./part-reader.js";
import type { PartRow } from "./part-writer.js";
import { RowIndex } from "./row-index.js";

/** A group takes up to 8 MB. Several are held, since the parts of several shards may be needed in turn. */
const MOST_GROUPS = 4;
const ATTEMPTS = 4;

/** Reads single rows of a store. It is quick for rows that lie near each other. */
export class EarlierRows {
  /** The least recently read comes first. */
  #groups: { name: string; start: number; rows: PartRow[] }[] = [];

  constructor(
    private readonly store: Store,
    private index: RowIndex,
  ) {}

  /** Undefined if the row is gone or damaged, so that it has to be made anew. */
  async withStamp(stamp: string): Promise<PartRow | undefined> {
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      const { match } = this.index.find(stamp);
      if (match === undefined) break;
      const { name, start } = this.index.partOf(match);
      try {
        return await this.#rowAt(name, match - start);
      } catch (error) {
        if (error instanceof DamagedPart) break;
        if (!isGone(error)) throw error;
        // A run has merged that part into another.
        this.index = await RowIndex.scan(this.store, this.index);
      }
    }
    return undefined;
  }

  async #rowAt(name: string, row: number): Promise<PartRow | undefined> {
    let held = this.#groups.find(
      (each) => each.name === name && row >= each.start && row < each.start + each.rows.length,
    );
    if (!held) {
      const part = await PartReader.open(this.store, name);
      try {
        const group = part.groups.find(({ end }) => row < end);
        held = { name, start: group?.start ?? 0, rows: group ? await part.rows(group) : [] };
      } finally {
        await part.close();
      }
      this.#groups = [...this.#groups.slice(1 - MOST_GROUPS), held];
    }
    return held.rows[row - held.start];
  }
}
