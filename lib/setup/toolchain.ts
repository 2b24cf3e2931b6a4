import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { isAtLeast } from "./libtorch.js";
import { findPrograms, outputOf } from "./programs.js";

/** What the build needs of the system. */
export const NEEDS = {
  compiler: "a C++20 compiler",
  builder: "ninja or make",
  cmake: "CMake 3.18 or later",
  sndfile: "libsndfile with its headers",
  soxr: "soxr with its headers",
};

export type Need = keyof typeof NEEDS;

/** The path of each program, and of each library's header. */
export type Toolchain = Record<Need, string>;

const COMPILERS = ["c++", "g++", "clang++", "g++-14", "g++-13", "g++-12", "g++-11"];
const SYSTEM_PREFIXES = ["/usr/local", "/usr"];
const CXX20_SAMPLE = "#include <concepts>\n#include <span>\nint size(std::span<int> s, std::integral auto n);\n";

/**
 * Libraries are taken from `prefix` first, programs from `PATH` first: a conda compiler may want a newer
 * libstdc++ than the one Node loads.
 */
export function findToolchain(prefix?: string): Partial<Toolchain> {
  const programs = (...names: string[]) => findPrograms(names, prefix ? [join(prefix, "bin")] : []);
  const header = (name: string) =>
    [...libraryPrefixes(prefix), ...SYSTEM_PREFIXES].map((root) => join(root, "include", name)).find(existsSync);
  return {
    compiler: [...(process.env.CXX ? programs(process.env.CXX) : []), ...programs(...COMPILERS)].find(speaksCxx20),
    builder: programs("ninja", "ninja-build")[0] ?? programs("make", "gmake")[0],
    cmake: programs("cmake", "cmake3").find(isRecentCmake),
    sndfile: header("sndfile.h"),
    soxr: header("soxr.h"),
  };
}

export function libraryPrefixes(prefix: string | undefined): string[] {
  return [prefix ?? "", ...(process.env.CMAKE_PREFIX_PATH ?? "").split(delimiter)].filter(Boolean);
}

export function missingFrom(found: Partial<Toolchain>): Need[] {
  return (Object.keys(NEEDS) as Need[]).filter((need) => !found[need]);
}

export function isComplete(found: Partial<Toolchain>): found is Toolchain {
  return missingFrom(found).length === 0;
}

/** Uses the active conda environment only to supply what is missing, so switching it rarely changes the build. */
export function chooseToolchain(prefix: string | undefined): { prefix?: string; found: Partial<Toolchain> } {
  const found = findToolchain(prefix);
  const conda = process.env.CONDA_PREFIX;
  if (prefix || !conda || isComplete(found)) return { prefix, found };
  const withConda = findToolchain(conda);
  return missingFrom(withConda).length < missingFrom(found).length ? { prefix: conda, found: withConda } : { found };
}

function speaksCxx20(compiler: string): boolean {
  return outputOf(compiler, ["-std=c++20", "-fsyntax-only", "-x", "c++", "-"], CXX20_SAMPLE) !== undefined;
}

function isRecentCmake(cmake: string): boolean {
  return isAtLeast(/\d+\.\d+/.exec(outputOf(cmake, ["--version"]) ?? "")?.[0] ?? "0", "3.18");
}
