// Measures tokenizeStream with speech that comes in pieces of 80 ms, at its own pace. A frame's delay runs from the
// moment at which its last sample was due. The number of streams goes up until over 1% of the frames are late.
//
//   node bench/live.js [--model mimi] [--seconds 20] [--only pace|memory]

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { loadTokenizer, readAudio } from "../dist/index.js";

const PIECE_MS = 80;
const { values: flags } = parseArgs({
  options: {
    model: { type: "string", default: "mimi" },
    seconds: { type: "string", default: "20" },
    only: { type: "string" },
  },
});
const tokenizer = await loadTokenizer({ model: flags.model, quiet: true });
const { sampleRate } = tokenizer;
const speechPath = fileURLToPath(new URL("../test/golden/real/vad/speech.flac", import.meta.url));
const { samples: speech } = await readAudio(speechPath, { sampleRate });
const size = (sampleRate * PIECE_MS) / 1000;

async function* pieces(seconds, startAt) {
  for (let piece = 0; piece < (seconds * 1000) / PIECE_MS; piece++) {
    if (startAt !== undefined) await sleep(Math.max(0, startAt + (piece + 1) * PIECE_MS - performance.now()));
    const first = (piece * size) % (speech.length - size);
    yield speech.subarray(first, first + size);
  }
}

async function delaysOf(seconds, startAt) {
  const delays = [];
  for await (const { shape, frameRate } of tokenizer.tokenizeStream(pieces(seconds, startAt))) {
    for (let frame = 0; frame < shape[1]; frame++) {
      delays.push(performance.now() - startAt - ((delays.length + 1) * 1000) / frameRate);
    }
  }
  return delays;
}

/** The streams are evenly out of step, which gives them the least chance of sharing a batch. */
async function measure(streams, besideFile = false) {
  const stop = new AbortController();
  const keepBusy = async () => {
    for (;;) await tokenizer.tokenize({ samples: speech, sampleRate }, { signal: stop.signal });
  };
  const busy = besideFile && keepBusy().catch((error) => stop.signal.aborted || Promise.reject(error));
  const now = performance.now();
  const runs = Array.from({ length: streams }, (_, index) =>
    delaysOf(flags.seconds, now + (index * PIECE_MS) / streams),
  );
  const delays = (await Promise.all(runs)).flat().sort((a, b) => a - b);
  stop.abort();
  await busy;
  const at = (share) => Math.round(delays[Math.ceil(share * delays.length) - 1]);
  console.log(JSON.stringify({ streams, besideFile, medianMs: at(0.5), p99Ms: at(0.99), mostMs: at(1) }));
  return at(0.99);
}

if (flags.only !== "memory") {
  await delaysOf(1, performance.now());
  await measure(1, true);
  for (let streams = 1; (await measure(streams)) <= PIECE_MS; ) streams += Math.ceil(streams / 4);
}

// An hour, as quickly as the model takes it.
if (flags.only !== "pace") {
  const megabytesByMinute = {};
  let frames = 0;
  for await (const { shape, frameRate } of tokenizer.tokenizeStream(pieces(3600))) {
    frames += shape[1];
    megabytesByMinute[10 * Math.ceil(frames / frameRate / 600)] = Math.round(process.memoryUsage.rss() / 1e6);
  }
  console.log(JSON.stringify({ megabytesByMinute }));
}
await tokenizer.close();
