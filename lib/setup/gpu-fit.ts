// Whether the pinned libtorch suits a machine's cards and driver, and what to install where it does not.

import type { Card } from "./gpu.js";
import { MIN_CAPABILITY, MIN_DRIVER, TORCH_VERSION } from "./wheels.js";

/** PyTorch's build for CUDA 12.6. Its releases after 2.14 have none. */
const OLDER_BUILD = {
  minDriver: 525,
  minCapability: 5,
  maxCapability: 9,
  command:
    "python3 -m pip install --target ~/torch-cu126 torch==2.14.1 --index-url https://download.pytorch.org/whl/cu126" +
    " && speechtok setup --libtorch ~/torch-cu126",
};

/**
 * Says why the pinned libtorch can't use the newest card, and what to do. Undefined if it can or too little is known.
 * @param driver - Such as `535.104.05`.
 */
export function pinnedMisfit(cards: readonly Card[], driver: string | undefined): string | undefined {
  const [newest] = [...cards].sort((a, b) => b.capability - a.capability);
  const capability = newest?.capability ?? Number.NaN;
  const series = Number.parseInt(driver ?? "", 10);
  const oldCard = capability < MIN_CAPABILITY;
  if (!oldCard && !(series < MIN_DRIVER)) return undefined;

  const cause = oldCard
    ? `The pinned libtorch ${TORCH_VERSION} needs compute capability ${MIN_CAPABILITY}, but the ${newest?.name} has ${capability.toFixed(1)}.`
    : `The pinned libtorch ${TORCH_VERSION} needs driver ${MIN_DRIVER} or later, but this is ${driver}.`;
  if (capability < OLDER_BUILD.minCapability) return `${cause} No supported PyTorch runs on it, so pass --device cpu.`;
  if (!oldCard && (series < OLDER_BUILD.minDriver || capability > OLDER_BUILD.maxCapability)) {
    return `${cause} Update the driver.`;
  }
  const first =
    series < OLDER_BUILD.minDriver ? `Update the driver to ${OLDER_BUILD.minDriver} or later, then use` : "Use";
  return `${cause} ${first} PyTorch's build for CUDA 12.6:\n  ${OLDER_BUILD.command}`;
}
