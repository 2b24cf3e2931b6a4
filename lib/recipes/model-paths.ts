import { readFile } from "node:fs/promises";
import { z } from "zod";
import { cachePath } from "../core/index.js";
import { saveFile } from "../net/hub/cache.js";

// A recipe holds no paths, so that it can be shared. The cache notes where its files were when it was written, which
// lets `--model FILE.recipe.json` work alone on that machine. The note is a hint: weights are checked by their hash.

const schema = z
  .object({
    encoder: z.string(),
    codec: z.string(),
    stats: z.string(),
    quantizer: z.string(),
    quantizerConfig: z.string(),
    bpe: z.string(),
  })
  .partial();

export type ModelPaths = z.output<typeof schema>;

const noteOf = (fingerprint: string) => cachePath("recipes", `${fingerprint}.json`);

export async function remember(fingerprint: string, modelPaths: ModelPaths): Promise<void> {
  if (!Object.values(modelPaths).some(Boolean)) return;
  // A read-only cache only means that the files will have to be named again.
  await saveFile(noteOf(fingerprint), JSON.stringify(modelPaths)).catch(() => {});
}

export async function recall(fingerprint: string): Promise<ModelPaths> {
  try {
    return schema.parse(JSON.parse(await readFile(noteOf(fingerprint), "utf8")));
  } catch {
    return {};
  }
}
