import type { TokenizerOptions } from "../core/index.js";
import { binding, type EngineOptions } from "../engine/binding.js";
import { Engine, type TokenTransform } from "../engine/engine.js";
import { chooseDevices, defaultThreads } from "../engine/hardware.js";
import { layersOfPlan } from "../recipes/precision-plan.js";
import type { Model } from "../recipes/recipe.js";
import { reduce, reducedShape } from "../tokens/reduction.js";
import { cachedSelfCheck } from "./self-check.js";

export type OpenOptions = TokenizerOptions & Pick<EngineOptions, "profiled" | "plain">;

/**
 * Loads the model that `describe` gives onto the device that the options ask for. The engine's `warnings` are the
 * caller's to show.
 * @param describe - May download, so it is called only once the device and the addon are known to be there.
 */
export async function openEngine<Described extends Model>(
  { device: wanted, threads = defaultThreads(), signal, profiled, plain }: OpenOptions,
  describe: () => Promise<Described>,
): Promise<{ engine: Engine; model: Described; threads: number }> {
  const devices = await chooseDevices(wanted);
  binding();
  const model = await describe();
  // A decoder makes no tokens, and takes no speech that it could be tried on.
  const checks = devices.some((device) => device !== "cpu") && !model.decoder;
  const { selfCheck, remember } = checks ? await cachedSelfCheck(model, signal) : {};
  const { reduction } = model;
  const transform: TokenTransform | undefined = reduction && {
    traits: (traits) => reducedShape(traits, reduction),
    tokens: (tokens) => reduce(tokens, reduction),
  };
  const run = { devices, threads, profiled, plain, selfCheck, narrowLayers: model.plan && layersOfPlan(model.plan) };
  const engine = await Engine.open({ ...model, ...run }, signal, transform);
  // Passing with the plain ops says nothing about the tuned ones, so it is not recorded.
  if (!plain) await remember?.(engine.verdicts);
  return { engine, model, threads };
}
