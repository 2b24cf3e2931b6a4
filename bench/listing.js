#!/usr/bin/env node
// Lists a large manifest of each format, in a process of its own: the time to the first row, the time per row over the
// first tenth and over the whole, and the peak memory. No audio is opened.
//
//   node bench/listing.js [FORMAT...] [--rows 1000000]

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { openCorpus } from "../dist/index.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rows: { type: "string", default: "1000000" }, list: { type: "string" } },
});
const ROWS = Number(values.rows);
const PER_RECORDING = 100;
const TEXT = "THE LAST TWO DAYS OF THE VOYAGE BARTLEY FOUND ALMOST INTOLERABLE AND HE SAID SO";

const id = (row) => `spk${Math.floor(row / 500)}-${String(row).padStart(8, "0")}`;
const path = (row) => `spk${Math.floor(row / 500)}/${id(row)}.flac`;
const json = (value) => `${JSON.stringify(value)}\n`;
const startOf = (row) => (row % PER_RECORDING) * 5.25;
const recordingOf = (row) => Math.floor(row / PER_RECORDING);
/** Each row once, far from its neighbours. */
const shuffled = (row) => (row * 611_953) % ROWS;
const recording = (row) => ({
  id: id(row),
  sources: [{ type: "file", channels: [0], source: path(row) }],
  sampling_rate: 16000,
  duration: 600,
});
const supervision = (row) => ({
  id: id(row),
  recording_id: id(recordingOf(row)),
  start: startOf(row),
  duration: 5,
  channel: 0,
  text: TEXT,
  speaker: "s",
});

/** Writes `line` of each row in the working folder, and returns the file's name. */
function write(name, line, { head = "", tail = "", rows = ROWS } = {}) {
  const append = (text) =>
    appendFileSync(name, name.endsWith(".gz") ? gzipSync(text, { level: 1 }) : Buffer.from(text, "latin1"));
  append(head);
  for (let first = 0; first < rows; first += 1000) {
    append(Array.from({ length: Math.min(1000, rows - first) }, (_, index) => line(first + index)).join(""));
  }
  append(tail);
  return name;
}

function kaldi(order) {
  write("segments", (row) => `${id(row)} r${recordingOf(row)} ${startOf(row)} ${startOf(row) + 5}\n`);
  write("text", (row) => `${id(order(row))} ${TEXT}\n`);
  write("utt2spk", (row) => `${id(order(row))} s\n`);
  return write("wav.scp", (row) => `r${row} ${path(row)}\n`, { rows: ROWS / PER_RECORDING });
}

function tarHeader(name, size) {
  const header = `${name.padEnd(124, "\0")}${size.toString(8).padStart(11, "0")}\0`.padEnd(148, "\0");
  const sum = [...header].reduce((total, letter) => total + letter.charCodeAt(0), 8 * 32);
  return `${header}${sum.toString(8).padStart(6, "0")}\0 `.padEnd(512, "\0");
}

const FORMATS = {
  fairseq: () => write("train.tsv", (row) => `${path(row)}\t80000\n`, { head: "/data\n" }),
  csv: () =>
    write("train.csv", (row) => `${path(row)},"${TEXT}, too",s,5.25\n`, { head: "path,text,speaker,duration\n" }),
  ljspeech() {
    mkdirSync("wavs");
    writeFileSync(`wavs/${id(0)}.wav`, "");
    return write("metadata.csv", (row) => `${id(row)}|${TEXT}|${TEXT}\n`);
  },
  nemo: () => write("train.json", (row) => json({ audio_filepath: `/data/${path(row)}`, duration: 5.25, text: TEXT })),
  kaldi: () => kaldi((row) => row),
  "kaldi-unsorted": () => kaldi(shuffled),
  "lhotse-supervisions"() {
    write("recordings.jsonl.gz", (row) => json(recording(row)), { rows: ROWS / PER_RECORDING });
    return write("supervisions.jsonl.gz", (row) => json(supervision(row)));
  },
  "lhotse-cuts": () =>
    write("cuts.jsonl.gz", (row) =>
      json({
        id: id(row),
        start: startOf(row),
        duration: 5,
        channel: 0,
        supervisions: [supervision(row)],
        recording: recording(recordingOf(row)),
        type: "MonoCut",
      }),
    ),
  gigaspeech() {
    const segment = (row) => ({
      sid: id(row),
      speaker: "N/A",
      begin_time: startOf(row),
      end_time: startOf(row) + 5,
      text_tn: TEXT,
      subsets: ["{XL}", "{L}"],
    });
    const audio = (row) => ({
      path: path(row),
      segments: Array.from({ length: PER_RECORDING }, (_, index) => segment(row * PER_RECORDING + index)),
    });
    return write("GigaSpeech.json", (row) => (row ? "," : "") + JSON.stringify(audio(row), null, 2), {
      head: '{"audios": [',
      tail: "]}",
      rows: ROWS / PER_RECORDING,
    });
  },
  // The audio members are empty, or the files would not fit on a disk.
  webdataset() {
    const sample = (row) =>
      tarHeader(`${id(row)}.flac`, 0) + tarHeader(`${id(row)}.txt`, TEXT.length) + TEXT.padEnd(512, "\0");
    for (let first = 0; first < ROWS; first += 10_000) {
      write(`${first}.tar`, (row) => sample(first + row), {
        tail: "\0".repeat(1024),
        rows: Math.min(10_000, ROWS - first),
      });
    }
    return ".";
  },
  stdin() {
    write("paths", (row) => `/data/${path(row)}\n`);
    return "-";
  },
};

async function timeListing(input) {
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  const seconds = () => (performance.now() - start) / 1000;
  let [rows, first, tenth] = [0, 0, 0];
  for await (const { error } of openCorpus(input)) {
    if (error) throw error;
    if (++rows === 1) first = seconds();
    if (rows === ROWS / 10) tenth = seconds();
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  const round = (value) => Number(value.toFixed(2));
  return {
    rows,
    firstRowSeconds: round(first),
    seconds: round(seconds()),
    cpuSeconds: round((user + system) / 1e6),
    microsecondsPerRow: {
      firstTenth: round(((tenth - first) * 1e7) / ROWS),
      all: round(((seconds() - first) * 1e6) / ROWS),
    },
    peakMegabytes: Math.round(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))[1] / 977),
  };
}

if (values.list) console.log(JSON.stringify(await timeListing(values.list)));
else {
  for (const format of positionals.length > 0 ? positionals : Object.keys(FORMATS)) {
    const folder = mkdtempSync(join(tmpdir(), "speechtok-listing-"));
    try {
      process.chdir(folder);
      const input = FORMATS[format]();
      const command = [fileURLToPath(import.meta.url), `--rows=${ROWS}`, `--list=${input}`];
      const output = execFileSync(process.execPath, command, { input: input === "-" ? readFileSync("paths") : "" });
      console.log(JSON.stringify({ format, ...JSON.parse(output) }));
    } finally {
      process.chdir(tmpdir());
      rmSync(folder, { recursive: true });
    }
  }
}
