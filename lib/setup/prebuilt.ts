// The addon that a packed release carries, for the pinned libtorch.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../core/index.js";
import type { Choices } from "./choices.js";
import { pinnedTorchFolder } from "./pinned-libtorch.js";

export const BUILT_FOLDER = join(PACKAGE_ROOT, "build/Release");
export const PREBUILT_FOLDER = join(PACKAGE_ROOT, "prebuilds", `${process.platform}-${process.arch}`);
const ADDON = "speechtok.node";
const AUDIO_LIBRARIES = ["libsndfile.so.1", "libsoxr.so.0"];

/** An addon that was built here takes precedence over the prebuilt one, as it does in node-gyp-build. */
export function usesPrebuilt(): boolean {
  return !existsSync(join(BUILT_FOLDER, ADDON)) && existsSync(join(PREBUILT_FOLDER, ADDON));
}

export function nativeFile(name: string): string {
  return join(usesPrebuilt() ? PREBUILT_FOLDER : BUILT_FOLDER, name);
}

/** Loads the libraries that the prebuilt addon can't find by itself. @throws The dynamic linker's error. */
export function openLibraries({ prefix }: Choices): void {
  const loader = { exports: {} as { open(path: string): void } };
  process.dlopen(loader, join(PREBUILT_FOLDER, "speechtok-loader.so"));
  const folders = prefix ? ["lib", "lib64"].map((name) => join(prefix, name)) : [];
  for (const name of AUDIO_LIBRARIES) {
    loader.exports.open(folders.map((folder) => join(folder, name)).find((path) => existsSync(path)) ?? name);
  }
  loader.exports.open(join(pinnedTorchFolder(), "lib/libtorch_cpu.so"));
}

/** Whether the addon failed to load because libsndfile or soxr is missing. */
export function lacksAudioLibrary(problem: string): boolean {
  return AUDIO_LIBRARIES.some((name) => problem.includes(`needs ${name}`));
}
