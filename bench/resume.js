#!/usr/bin/env node
// Times `tokenize` on a store that is finished, beside a bare listing with one stat for each file, in paired rounds.
// The corpus is a folder of empty files, and the store's rows are made up, since a finished row's audio is not read.
//
//   node bench/resume.js [--rows 1000000] [--rounds 2]

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { PACKAGE_ROOT } from "../dist/core/paths.js";
import { listCorpus } from "../dist/corpus/index.js";
import { readStore, StoreSink } from "../dist/store/index.js";

const PER_FOLDER = 1000;
const CASE = join(PACKAGE_ROOT, "test/golden/ssl/data2vec-repcodec");
const MODEL = [
  ...["--encoder", join(CASE, "encoder.pt"), "--layer", "3"],
  ...["--quantizer", join(CASE, "repcodec.pkl"), "--quantizer-config", join(CASE, "repcodec.yaml")],
];

const { values } = parseArgs({
  options: { rows: { type: "string", default: "1000000" }, rounds: { type: "string", default: "2" } },
});
const work = mkdtempSync(join(tmpdir(), "speechtok-resume-"));
const [corpus, store] = [join(work, "corpus"), join(work, "store")];

async function makeFinishedStore() {
  for (let row = 0; row < Number(values.rows); row++) {
    const folder = join(corpus, String(Math.floor(row / PER_FOLDER)));
    if (row % PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${row % PER_FOLDER}.wav`), "");
  }
  // That fixture has the recipe of this model.
  const { path: _, ...description } = await readStore(join(PACKAGE_ROOT, "test/fixtures/store-v1"));
  const sink = await StoreSink.open(store, { ...description, warn: console.error });
  const data = Int32Array.from({ length: 100 }, (_, frame) => (7 * frame) % 40);
  for await (const utterance of listCorpus([corpus])) {
    await sink.admit(utterance).write({ ...utterance, duration: 2, data });
  }
  await sink.commit();
}

function secondsOf(run) {
  const start = performance.now();
  run();
  return (performance.now() - start) / 1000;
}

try {
  await makeFinishedStore();
  for (let round = 0; round < Number(values.rounds); round++) {
    const looking = secondsOf(() => {
      for (const folder of readdirSync(corpus)) {
        for (const name of readdirSync(join(corpus, folder))) statSync(`${corpus}/${folder}/${name}`);
      }
    });
    const command = [join(PACKAGE_ROOT, "bin/speechtok.js"), "tokenize", corpus, ...MODEL, "--out", store, "--quiet"];
    const resuming = secondsOf(() => execFileSync(process.execPath, command));
    console.log(`${resuming.toFixed(1)} s to resume, ${(resuming / looking).toFixed(1)} times a stat of each file`);
  }
} finally {
  rmSync(work, { recursive: true });
}
