#!/usr/bin/env node
// Times exports of sequences beside plain ones, in paired rounds, and gives the peak memory of each.
// The store is made up: utterances of 2 to 10 seconds with Mimi's rate and 8 codebooks, and 2.7 words a second.
// The words are those of the text files that are named, drawn at random, and one in twenty is a number.
//
//   node bench/export.js TEXT... [--rows 1000000] [--codebooks 8] [--rounds 3] [--formats parquet,jsonl]

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { PACKAGE_ROOT } from "../dist/core/paths.js";
import { pythonRandom } from "../dist/core/python-random.js";
import { readStore, StoreSink } from "../dist/store/index.js";

const defaults = { rows: "1000000", codebooks: "8", rounds: "3", formats: "parquet,jsonl" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(
    Object.entries(defaults).map(([name, value]) => [name, { type: "string", default: value }]),
  ),
});
const work = mkdtempSync(join(tmpdir(), "speechtok-export-"));
const store = join(work, "store");
const SEQUENCES = [
  ...["--template", "{text} 50257 {audio} <|endoftext|>", "--offset", "50258"],
  ...["--text-tokenizer", "openai-community/gpt2", "--pack", "4096"],
];

async function makeStore() {
  const words = positionals.flatMap((path) => readFileSync(path, "utf8").match(/[\p{L}']+/gu) ?? []);
  const random = pythonRandom(0n);
  const below = (count) => Math.floor(random() * count);
  const word = () => (below(20) === 0 ? String(below(1e6)) : words[below(words.length)]);
  const codes = Int32Array.from({ length: 1 << 22 }, () => below(2048));
  const codebooks = Number(values.codebooks);
  const { path: _, ...description } = await readStore(join(PACKAGE_ROOT, "test/fixtures/store-v1"));
  const layout = { kind: "tokens", codebooks, codebookSize: 2048 };
  const sink = await StoreSink.open(store, { ...description, layout, warn: console.error });
  for (let ordinal = 0; ordinal < Number(values.rows); ordinal++) {
    const [duration, first] = [2 + 8 * random(), below(codes.length / 2)];
    const text = Array.from({ length: Math.round(2.7 * duration) }, word).join(" ");
    const utterance = { id: `utterance-${ordinal}`, split: "train", ordinal, text, source: new Uint8Array(1) };
    const data = codes.slice(first, first + codebooks * Math.round(12.5 * duration));
    await (await sink.admit(utterance)).write({ ...utterance, duration, data });
  }
  await sink.commit();
}

function measure(format, flags) {
  const peak = "data:text/javascript,process.on('exit', () => console.log(process.resourceUsage().maxRSS))";
  const command = [join(PACKAGE_ROOT, "bin/speechtok.js"), "export", store, "--out", join(work, `out.${format}`)];
  const start = performance.now();
  const kibibytes = execFileSync(process.execPath, ["--import", peak, ...command, ...flags, "--quiet"]);
  return { seconds: (performance.now() - start) / 1000, megabytes: Math.round((Number(kibibytes) * 1024) / 1e6) };
}

try {
  await makeStore();
  for (const format of values.formats.split(",")) {
    for (let round = 0; round < Number(values.rounds); round++) {
      const [plain, packed] = [measure(format, []), measure(format, SEQUENCES)];
      const each = ({ seconds, megabytes }) => `${seconds.toFixed(1)} s and ${megabytes} MB`;
      const ratio = (plain.seconds / packed.seconds).toFixed(2);
      console.log(`${format}: plain ${each(plain)}, sequences ${each(packed)}, ${ratio} of the plain rate`);
    }
  }
} finally {
  rmSync(work, { recursive: true });
}
