import { binding } from "../engine/binding.js";
import { Engine } from "../engine/engine.js";
import { chooseDevices, defaultThreads } from "../engine/hardware.js";
import type { TokenizerOptions } from "../options.js";
import type { Model } from "../recipes/recipe.js";

/**
 * Loads the model that `describe` gives onto the device that the options ask for.
 * @param describe - May download, so it is called only once the device and the addon are known to be there.
 */
export async function openEngine<Described extends Model>(
  { device: wanted, threads = defaultThreads(), signal, profiled }: TokenizerOptions & { profiled?: boolean },
  describe: () => Promise<Described>,
): Promise<{ engine: Engine; model: Described; threads: number }> {
  const devices = await chooseDevices(wanted);
  binding();
  const model = await describe();
  return { engine: await Engine.open({ ...model, devices, threads, profiled }, signal), model, threads };
}
