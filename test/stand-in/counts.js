#!/usr/bin/env node
// `npm run -s cuda-counts`: what one full batch of data2vec large and RepCodec asks of a GPU. With --ops, by op too.
import { execFileSync } from "node:child_process";
import { mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../dist/core/paths.js";
import { standInEnvironment } from "./build.js";
import { launchesIn, readLedger, totalsOf } from "./ledger.js";

const H100_MULTIPROCESSORS = 132;

async function logFullBatches(folder) {
  const log = join(folder, "log");
  const settings = { STAND_IN_DRY: 1, STAND_IN_LOG: log, STAND_IN_MULTIPROCESSORS: H100_MULTIPROCESSORS };
  execFileSync(process.execPath, [join(PACKAGE_ROOT, "test/native/pack.js"), folder], { stdio: "pipe" });
  // The program's own lines, which mark each batch, go into the same file as the device's.
  execFileSync(join(PACKAGE_ROOT, "build/Release/speechtok-check"), [folder, "--batches"], {
    env: { ...process.env, ...(await standInEnvironment(settings)) },
    stdio: ["ignore", openSync(log, "a"), "inherit"],
  });
  return readLedger(log);
}

function byOp(lines) {
  const names = [...new Set(launchesIn(lines).map(({ op }) => op))].sort();
  return Object.fromEntries(
    names.map((name) => {
      const { launches, gigabytes } = totalsOf(lines.filter(([, op]) => op === name));
      return [name, { launches, gigabytes }];
    }),
  );
}

const folder = mkdtempSync(join(tmpdir(), "speechtok-counts-"));
const lines = await logFullBatches(folder).finally(() => rmSync(folder, { recursive: true }));
for (const [start, [kind, precision, seconds]] of lines.entries()) {
  if (kind !== "begin") continue;
  const batch = lines.slice(start, start + lines.slice(start).findIndex(([word]) => word === "end"));
  const ops = process.argv.includes("--ops") ? byOp(batch) : undefined;
  console.log(JSON.stringify({ precision, clipSeconds: Number(seconds), ...totalsOf(batch), ops }));
}
