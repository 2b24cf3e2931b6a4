import type { PendingFile } from "./pending-file.js";
import type { Layout, Row } from "./sink.js";

/** Writes the rows of one data file. */
export interface FormatWriter {
  write(row: Row): Promise<void>;
  /** Adds what can be known only after the last row. */
  finish?(): Promise<void>;
}

export interface Format {
  holds: readonly Layout["kind"][];
  /** Whether a row is known by its position alone. Such files get their ids and recipe beside them. */
  positional: boolean;
  /** Throws if rows of this layout don't fit the format. */
  checkLayout?(layout: Layout, out: string): void;
  /** `sidecar` makes a file of the same stem with another extension. */
  open(file: PendingFile, layout: Layout, sidecar: (extension: string) => Promise<PendingFile>): Promise<FormatWriter>;
}

/** How many numbers make one frame. */
export function frameSize(layout: Layout): number {
  return layout.kind === "tokens" ? layout.codebooks : layout.width;
}

export function frameCount({ data }: Row, layout: Layout): number {
  return (data?.length ?? 0) / frameSize(layout);
}
