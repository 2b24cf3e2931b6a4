import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { ROOT, scratch } from "./files.js";

export const BIN = join(ROOT, "bin/speechtok.js");
export const API_URL = JSON.stringify(pathToFileURL(join(ROOT, "dist/index.js")));
const cache = scratch();

/** Starts Node with a cache of its own. `ended` resolves to its status, signal and output. */
export function startNode(args, { env, ...options } = {}) {
  const child = spawn(process.execPath, args.map(String), {
    ...options,
    env: { ...process.env, SPEECHTOK_CACHE: cache, ...env },
  });
  const ended = Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]).then(
    ([[status, signal], stdout, stderr]) => ({ status, signal, stdout, stderr }),
  );
  return { child, ended };
}

export const speechtok = (args, options) => startNode([BIN, ...args], options).ended;

export async function succeed(args, options) {
  const run = await speechtok(args, options);
  assert.equal(run.status, 0, run.stderr);
  return run;
}

/** Runs an ES module in a process of its own, with the API as `speechtok`. */
export const runScript = (source, options) =>
  startNode(["--expose-gc", "--input-type=module", "-e", `import * as speechtok from ${API_URL};\n${source}`], options)
    .ended;

export const jsonLines = (output) =>
  output
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** API options as flags. */
export const flagsOf = (options) =>
  Object.entries(options)
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, value]) => [`--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`, value]);
