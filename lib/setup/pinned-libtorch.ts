import { readFileSync, statSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withLock } from "../../bin/lock.js";
import { cachePath } from "../core/index.js";
import type { DownloadProgress } from "../net/download.js";
import { obtainWheel } from "./package-index.js";
import { readPipSettings } from "./pip-settings.js";
import { say } from "./terminal.js";
import { CUDA_WHEELS, RUNTIME_WHEELS, TORCH_VERSION, TORCH_WHEEL, type Wheel } from "./wheels.js";

/** The files of one wheel that serve one purpose. */
export interface WheelPart {
  name: string;
  wheel: Wheel;
  files: RegExp;
}

const TORCH_CPU_FILES = /^torch\/(include\/|lib\/lib(torch_cpu|c10|gomp)\.so)|^torch-[^/]+\/licenses\/LICENSE$/;
const TORCH_CUDA_FILES = /^torch\/lib\/lib(torch_cuda|torch_cuda_linalg|torch_nvshmem|c10_cuda|caffe2_nvrtc)\.so$/;
const RUNTIME_FILES = /^nvidia\/cu13\/lib\/lib(cupti|cudart)\.so/;
/** Leaves out the second build of NVRTC and the solver for several GPUs, 200 MB that torch never loads. */
const CUDA_FILES = /^nvidia\/\w+\/lib\/lib(?!.*\.alt\.|cusolverMg)[^/]+\.so[.\d]*$/;

/** The wheels keep their own layout under this folder, as their libraries find each other by relative RPATHs. */
const wheelRoot = () => cachePath("libtorch", TORCH_VERSION);

export const pinnedTorchFolder = (): string => join(wheelRoot(), "torch");

export const pinnedTorchLicence = (): string => join(wheelRoot(), `torch-${TORCH_VERSION}.dist-info/licenses/LICENSE`);

/** torch comes last, so that libtorch_cuda.so never appears before what it links. */
export function pinnedParts(cuda: boolean): WheelPart[] {
  return [
    ...RUNTIME_WHEELS.map((wheel) => ({ name: wheel.file, wheel, files: RUNTIME_FILES })),
    ...(cuda ? CUDA_WHEELS.map((wheel) => ({ name: wheel.file, wheel, files: CUDA_FILES })) : []),
    { name: "torch-base", wheel: TORCH_WHEEL, files: TORCH_CPU_FILES },
    ...(cuda ? [{ name: "torch-cuda", wheel: TORCH_WHEEL, files: TORCH_CUDA_FILES }] : []),
  ];
}

export function isInstalled(part: WheelPart): boolean {
  try {
    const libraries: [string, number][] = JSON.parse(readFileSync(receiptOf(part), "utf8"));
    return libraries.every(([name, bytes]) => statSync(join(wheelRoot(), name)).size === bytes);
  } catch {
    return false;
  }
}

/** Fetches and unpacks the parts that the cache lacks. */
export async function installParts(parts: WheelPart[], onProgress?: DownloadProgress): Promise<void> {
  if (parts.every(isInstalled)) return;
  const install = async () => {
    const missing = parts.filter((part) => !isInstalled(part));
    const wheels = [...new Set(missing.map((part) => part.wheel))];
    const megabytes = Math.round(wheels.reduce((sum, wheel) => sum + wheel.bytes, 0) / 1e6);
    if (wheels.length > 0) say(`Fetching libtorch ${TORCH_VERSION} (${megabytes} MB) into ${wheelRoot()}`);
    for (const wheel of wheels) {
      const partsOfWheel = missing.filter((part) => part.wheel === wheel);
      await installWheel(wheel, partsOfWheel, onProgress);
    }
  };
  await withLock(`${wheelRoot()}.lock`, install, { onWait: () => say("Waiting for another set-up to fetch libtorch") });
}

async function installWheel(wheel: Wheel, parts: WheelPart[], onProgress?: DownloadProgress): Promise<void> {
  const downloads = cachePath("libtorch", "downloads");
  const archive = await obtainWheel(wheel, downloads, readPipSettings(), onProgress);
  say(`Unpacking ${wheel.file}`);
  // Imported here so that other commands do not load a zip reader for it.
  const { unpack } = await import("./unpack.js");
  await mkdir(join(wheelRoot(), "receipts"), { recursive: true });
  for (const part of parts) {
    const sizes = await unpack(archive, wheelRoot(), (name) => part.files.test(name));
    await writeFile(receiptOf(part), JSON.stringify([...sizes].filter(([name]) => /\.so[.\d]*$/.test(name))));
  }
  await rm(join(downloads, wheel.file), { force: true });
}

/** A receipt is written once a part is unpacked. It lists the libraries' sizes, to detect a lost or truncated one. */
function receiptOf(part: WheelPart): string {
  return join(wheelRoot(), "receipts", `${part.name}.json`);
}
