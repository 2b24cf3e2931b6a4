#!/usr/bin/env node
// Times real time per core for listing, reading and decoding alone, with no model: the most that can feed a GPU.
//
//   node bench/decoding.js [INPUT...] [--seconds 10] [--at-once 1]

import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { openCorpus, readAudio } from "../dist/index.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "10" }, "at-once": { type: "string", default: "1" } },
});
const inputs =
  positionals.length > 0 ? positionals : [fileURLToPath(new URL("../test/golden/ssl/audio", import.meta.url))];

/** The corpus again and again, until the time is up. */
async function* until(deadline) {
  for (;;) {
    for await (const utterance of openCorpus(inputs)) {
      if (utterance.error) throw utterance.error;
      yield utterance;
      if (performance.now() > deadline) return;
    }
  }
}

async function measure(seconds) {
  const totals = { utterances: 0, audioSeconds: 0 };
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  const utterances = until(start + 1000 * seconds);
  const work = async () => {
    for await (const { source } of utterances) {
      const { samples, sampleRate } = await readAudio(source, { sampleRate: 16000 });
      totals.utterances++;
      totals.audioSeconds += samples.length / sampleRate;
    }
  };
  await Promise.all(Array.from({ length: Number(values["at-once"]) }, work));
  // Of every thread, the main one included, but not of ffmpeg.
  const { user, system } = process.cpuUsage(cpuBefore);
  return {
    utterances: totals.utterances,
    audioSeconds: Math.round(totals.audioSeconds),
    timesRealTime: Math.round(totals.audioSeconds / ((performance.now() - start) / 1000)),
    timesRealTimePerCore: Math.round(totals.audioSeconds / ((user + system) / 1e6)),
  };
}

// The first call loads the addon.
await measure(0);
console.log(JSON.stringify(await measure(Number(values.seconds))));
