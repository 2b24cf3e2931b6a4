// The three manifests that the trainer reads. Each row has an unused column, the id and the number of frames.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readLines } from "../../io/lines.js";
import { PendingFile } from "../../io/pending-file.js";

export const MANIFESTS = "manifest";
export const SPLITS = ["train", "validation", "test"] as const;

export type Split = (typeof SPLITS)[number];

export function trainerSplit(name: string): Split {
  if (/^(dev|valid)/i.test(name)) return "validation";
  return /^test/i.test(name) ? "test" : "train";
}

export class Manifests {
  readonly rows: Record<Split, number> = { train: 0, validation: 0, test: 0 };
  readonly #folder: string;
  readonly #files = new Map<Split, PendingFile>();
  /** A hash of the name of each training row. If a validation split is needed, the lowest hashes go to it. */
  readonly #draws: number[] = [];

  constructor(
    root: string,
    private readonly validFraction: number,
  ) {
    this.#folder = join(root, MANIFESTS);
  }

  get paths(): string[] {
    return SPLITS.map((split) => this.#pathOf(split));
  }

  async add(split: Split, name: string, frames: number): Promise<void> {
    if (split === "train" && this.validFraction > 0) this.#draws.push(drawOf(name));
    await this.#append(split, `0\t${name}\t${frames}`);
  }

  /** Moves the valid fraction of train to validation: at least one row, and never all. */
  async supplyValidation(): Promise<void> {
    const { train: total } = this.rows;
    if (this.validFraction === 0 || total < 2) return;
    const count = Math.min(total - 1, Math.max(1, Math.round(total * this.validFraction)));
    const threshold = Float64Array.from(this.#draws).sort()[count] ?? 0;
    const whole = await this.#fileOf("train");
    await whole.seal();
    this.#files.delete("train");
    this.rows.train = 0;
    try {
      for await (const { text } of readLines(whole.temporaryPath)) {
        await this.#append(drawOf(text.split("\t")[1] ?? "") < threshold ? "validation" : "train", text);
      }
    } finally {
      await whole.discard();
    }
  }

  /** The first manifest on the disk that has more rows than its replacement. */
  async shorterThanBefore(): Promise<string | undefined> {
    for (const split of SPLITS.filter((split) => existsSync(this.#pathOf(split)))) {
      let rows = 0;
      for await (const { text } of readLines(this.#pathOf(split))) if (text !== "") rows++;
      if (rows > this.rows[split]) return this.#pathOf(split);
    }
    return undefined;
  }

  /** Finishes writing, so that `publish` can't fail for lack of space. A split without rows gets an empty file. */
  async seal(): Promise<void> {
    for (const split of SPLITS) await (await this.#fileOf(split)).seal();
  }

  async publish(): Promise<void> {
    for (const file of this.#files.values()) await file.publish();
  }

  async discard(): Promise<void> {
    for (const file of this.#files.values()) await file.discard();
  }

  async #append(split: Split, line: string): Promise<void> {
    await (await this.#fileOf(split)).append(`${line}\n`);
    this.rows[split]++;
  }

  async #fileOf(split: Split): Promise<PendingFile> {
    const file = this.#files.get(split) ?? (await PendingFile.create(this.#pathOf(split)));
    this.#files.set(split, file);
    return file;
  }

  #pathOf(split: Split): string {
    return join(this.#folder, `${split}.txt`);
  }
}

function drawOf(name: string): number {
  return createHash("sha256").update(name).digest().readUIntBE(0, 6);
}
