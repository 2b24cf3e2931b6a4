#!/usr/bin/env node
// `npm run -s stand-in -- ARGS`: the command line on the stand-in device.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { fileURLToPath } from "node:url";
import { standInEnvironment } from "./build.js";

const program = fileURLToPath(new URL("../../bin/speechtok.js", import.meta.url));
const child = spawn(process.execPath, [program, ...process.argv.slice(2)], {
  // npm starts a script in the package's folder, but the paths that were typed are meant from where they were typed.
  cwd: process.env.INIT_CWD,
  env: { ...process.env, ...(await standInEnvironment()) },
  stdio: "inherit",
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
const [status, signal] = await once(child, "exit");
process.exitCode = status ?? 128 + constants.signals[signal];
