import { createRequire } from "node:module";
import { messageOf, PACKAGE_ROOT, SpeechError } from "../core/index.js";
import { recallChoices } from "./choices.js";
import { openLibraries, usesPrebuilt } from "./prebuilt.js";

export { gpuDriverPresent } from "./gpu.js";

let addon: unknown;

/**
 * The native addon, loaded once.
 * @throws {@link SpeechError} `SETUP_REQUIRED`, naming the cause and the cure.
 */
export function loadAddon(): unknown {
  try {
    if (!addon && usesPrebuilt()) openLibraries(recallChoices());
    addon ??= createRequire(import.meta.url)("node-gyp-build")(PACKAGE_ROOT);
    return addon;
  } catch (cause) {
    throw new SpeechError("SETUP_REQUIRED", explainLoadFailure(messageOf(cause)), { cause });
  }
}

/** Turns the dynamic loader's complaint into a cause and a cure. */
export function explainLoadFailure(complaint: string): string {
  if (complaint.includes("No native build was found")) {
    return "The native addon is not built yet. Run `speechtok setup`.";
  }
  const library = /([^\s/:]+): cannot open shared object file/.exec(complaint)?.[1];
  if (library) {
    const remedy = /^lib(torch|c10|cupti|cudart|gomp)/.test(library) ? "fetch libtorch again" : "install it";
    return `The native addon needs ${library}, which is missing. Run \`speechtok setup\` to ${remedy}.`;
  }
  const version = /version [`']((?:GLIBCXX|CXXABI|GLIBC)_[\d.]+)' not found/.exec(complaint)?.[1];
  if (version) {
    return (
      `The native addon needs ${version}, which is newer than the system library that Node has loaded ` +
      `(${complaint}). Run \`speechtok setup --reset\` on this machine, with its own compiler; ` +
      "libtorch from conda-forge cannot be used."
    );
  }
  return `The native addon does not load: ${complaint}\nRun \`speechtok setup --reset\` to build it afresh.`;
}
