/** A Node flag. The process kills itself so long after its `count`-th rename or removal of a file whose path matches. */
export const killAfter = (count, pattern, delayMs = 0) =>
  killer(`const step = (path) => { if (${pattern}.test(path) && ++seen === ${count}) ${delayMs} ? setTimeout(die, ${delayMs}) : die(); };
    fs.renameSync = (from, to) => { renameSync(from, to); step(to); };
    fs.promises.rm = async (path, options) => { await rm(path, options); step(path); };`);

/** As `killAfter`, but it counts renames alone, the asynchronous ones too. */
export const killAfterRename = (count, pattern) =>
  killer(`const step = (path) => { if (${pattern}.test(path) && ++seen === ${count}) die(); };
    fs.renameSync = (from, to) => { renameSync(from, to); step(to); };
    fs.promises.rename = async (from, to) => { await rename(from, to); step(to); };`);

/** As `killAfter`, just before the first rename to a path that matches. */
export const killBefore = (pattern) =>
  killer(`fs.renameSync = (from, to) => (${pattern}.test(to) ? die() : renameSync(from, to));`);

function killer(patches) {
  const source = `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
    const { renameSync, promises: { rename, rm } } = fs; let seen = 0;
    const die = () => process.kill(process.pid, "SIGKILL");
    ${patches}
    syncBuiltinESMExports();`;
  return `--import=data:text/javascript,${encodeURIComponent(source)}`;
}
