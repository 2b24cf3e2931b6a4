import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { SpeechError, usageError } from "../core/index.js";

export interface Libtorch {
  /** The folder that holds lib/ and include/. */
  folder: string;
  version: string;
  hasCuda: boolean;
}

const MIN_VERSION = "2.11";
const VERSION_HEADERS = ["include/torch/headeronly/version.h", "include/torch/csrc/api/include/torch/version.h"];

/**
 * Finds libtorch in an unpacked release, a `torch` package, the folder above either, or a Python environment.
 * @throws {@link SpeechError} `INVALID_ARGUMENT` if there is none, or only one that is too old.
 */
export function inspectLibtorch(place: string): Libtorch {
  const folder = candidates(resolve(place)).find((candidate) => hasLibrary(candidate, "libtorch_cpu"));
  const version = folder && versionOf(folder);
  if (!folder || !version) {
    const problem = folder ? `${folder} has libtorch but not its headers.` : `${place} holds no libtorch.`;
    const cure =
      "Name a folder with lib/ and include/, such as the one that this prints:\n" +
      '  python -c "import torch; print(torch.__path__[0])"';
    throw usageError(`${problem} ${cure}`);
  }
  if (!isAtLeast(version, MIN_VERSION)) {
    const cure = "Upgrade it, or run `speechtok setup --reset` to use the pinned one.";
    throw usageError(`${folder} is libtorch ${version}, older than ${MIN_VERSION}. ${cure}`);
  }
  return { folder, version, hasCuda: hasLibrary(folder, "libtorch_cuda") };
}

export function isAtLeast(version: string, minimum: string): boolean {
  return version.localeCompare(minimum, "en", { numeric: true }) >= 0;
}

function candidates(place: string): string[] {
  const lib = join(place, "lib");
  const pythons = existsSync(lib) ? readdirSync(lib).filter((name) => name.startsWith("python")) : [];
  const packages = pythons.map((python) => join(lib, python, "site-packages/torch"));
  return [place, join(place, "torch"), join(place, "libtorch"), ...packages];
}

function hasLibrary(folder: string, name: string): boolean {
  return existsSync(join(folder, "lib", `${name}.so`));
}

function versionOf(folder: string): string | undefined {
  const headers = VERSION_HEADERS.map((header) => join(folder, header)).filter((header) => existsSync(header));
  const text = headers.map((header) => readFileSync(header, "utf8")).join("\n");
  const numberOf = (part: string) => RegExp(`#define TORCH_VERSION_${part} (\\d+)`).exec(text)?.[1];
  const numbers = ["MAJOR", "MINOR", "PATCH"].map(numberOf);
  return numbers.every(Boolean) ? numbers.join(".") : undefined;
}
