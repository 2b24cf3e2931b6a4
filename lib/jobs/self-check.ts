// Supplies the engine's self-check with speech to try a model on, and a record of the GPUs that have passed.

import { mkdir, readdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BUNDLED_CLIP, cachePath, VERSION } from "../core/index.js";
import { readAudio } from "../engine/audio.js";
import { binding, type SelfCheck, type Verdict } from "../engine/binding.js";
import { hashJson } from "../recipes/fingerprint.js";
import { type Model, recipeOf } from "../recipes/recipe.js";
import { gpuDriverVersion } from "../setup/gpu.js";
import { nativeFile } from "../setup/prebuilt.js";

/** These make cuBLAS round its factors, whatever the engine asks for. */
const TF32_VARIABLES = ["NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"];

/** A self-check that every GPU must run. */
export async function freshSelfCheck(): Promise<SelfCheck> {
  return { speech: (await readAudio(BUNDLED_CLIP)).samples, passedCards: [] };
}

/** A self-check that skips the GPUs that have passed with this model and software. `remember` records new passes. */
export async function cachedSelfCheck(
  model: Model,
  signal: AbortSignal | undefined,
): Promise<{ selfCheck: SelfCheck; remember(verdicts: Verdict[]): Promise<void> }> {
  // The folder holds an empty file for each card. A cache that can't be read or written costs only the check's time.
  const folder = cachePath("self-checks", await selfCheckKey(model, signal));
  const passedCards = await readdir(folder).catch(() => []);
  const remember = async (verdicts: Verdict[]) => {
    for (const { card } of verdicts.filter(({ card, warning }) => card && !warning)) {
      await mkdir(folder, { recursive: true })
        .then(() => writeFile(join(folder, card), ""))
        .catch(() => {});
    }
  };
  return { selfCheck: { ...(await freshSelfCheck()), passedCards }, remember };
}

/** A hash of all that a pass depends on, besides the card. */
async function selfCheckKey(model: Model, signal: AbortSignal | undefined): Promise<string> {
  const { encoder, stats, quantizer, precision } = await recipeOf(model, signal);
  return hashJson({
    model: { encoder, stats, quantizer, precision },
    driver: gpuDriverVersion(),
    libtorch: await stampOf(binding().cudaLibrary),
    // In a clone the addon changes while the version stays.
    speechtok: [VERSION, await stampOf(nativeFile("speechtok.node"))],
    tf32: TF32_VARIABLES.map((name) => process.env[name]),
  });
}

async function stampOf(path: string): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  return `${path} ${found?.size} ${found?.mtimeMs}`;
}
