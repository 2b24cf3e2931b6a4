import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";

export interface Checksum {
  /** `git-blob` is git's object id, which is all that the Hub tells of a small file. */
  algorithm: "sha256" | "git-blob";
  hex: string;
}

export async function hashFile(path: string, algorithm: Checksum["algorithm"], signal?: AbortSignal): Promise<string> {
  const hash =
    algorithm === "sha256" ? createHash("sha256") : createHash("sha1").update(`blob ${(await stat(path)).size}\0`);
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20, signal })) hash.update(chunk);
  return hash.digest("hex");
}
