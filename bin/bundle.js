// A command loads some 550 modules, which takes Node longer than loading libtorch does. In a clone, set-up joins them
// into a few. A packed release has no bundle, since that would freeze copies of other packages inside it.
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

const COMPILED = "dist/cli/main.js";
/** It is as deep as the other folders of dist/, so the code finds the package's root from here too. */
const BUNDLE = "dist/bundle";

/** The file that runs the command line: the bundle, unless `tsc` has run since that was made. */
export function entryOf(root) {
  const [compiled, bundled] = [join(root, COMPILED), join(root, BUNDLE, "main.js")];
  const timeOf = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  return timeOf(bundled) > timeOf(compiled) ? bundled : compiled;
}

export function needsBundling(root) {
  return existsSync(join(root, "node_modules/esbuild")) && entryOf(root) === join(root, COMPILED);
}

export async function bundle(root) {
  const { build } = await import("esbuild");
  const next = join(root, "build/bundle-next");
  rmSync(next, { recursive: true, force: true });
  await build({
    entryPoints: [join(root, COMPILED)],
    outdir: next,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["undici"],
    // Packages in CommonJS call `require` for Node's own modules.
    banner: {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    },
  });
  rmSync(join(root, BUNDLE), { recursive: true, force: true });
  renameSync(next, join(root, BUNDLE));
}
