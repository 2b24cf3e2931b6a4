import type { RowIndex } from "./row-index.js";
import type { Failure, Listed } from "./runs.js";

/** A row's status by the lists. A `spare` row is kept but not exported: its audio was dropped or is missing now. */
export const MARK = { unlisted: 0, current: 1, superseded: 2, spare: 3 } as const;

/** The row of an entry, or why it has none. `repeated` is an id that an earlier shard has too. */
export type Claim = number | "failed" | "dropped" | "missing" | "repeated";

/** Matches the entries of the lists, taken in order, with the rows of the parts. */
export class Claims {
  readonly marks: Uint8Array;

  constructor(private readonly index: RowIndex) {
    this.marks = new Uint8Array(index.size);
  }

  claim([, , , stamp, note]: Listed, failure: Failure | undefined): Claim {
    const { rows, match } = this.index.find(stamp);
    const taken = rows.some((row) => this.marks[row] === MARK.current);
    const fate = failure ? "failed" : note === "dropped" ? "dropped" : taken ? "repeated" : (match ?? "missing");
    if (taken) return fate;
    for (const row of rows) {
      const outdated = typeof fate === "number" || (!note && row !== match);
      this.marks[row] = row === fate ? MARK.current : outdated ? MARK.superseded : MARK.spare;
    }
    return fate;
  }

  /** Whether a row comes from the latest part that has its id. That row is kept when no list names a current one. */
  isLatest(row: number): boolean {
    const index = this.index;
    if (!index.repeats) return true;
    const { rows } = index.find(index.stampOf(row));
    const latest = rows.reduce((best, other) => (index.partOf(other).time > index.partOf(best).time ? other : best));
    return row === index.find(index.stampOf(latest)).match;
  }
}
