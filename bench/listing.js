#!/usr/bin/env node
// Lists a large corpus of each format, in a process of its own: the time to the first row, the time per row over the
// first tenth and over the whole, and the peak memory. No audio is decoded.
//
//   node bench/listing.js [FORMAT...] [--rows 1000000]
//   node bench/listing.js --against OTHER_CHECKOUT     the ratio of the two times, in paired rounds
//   node bench/listing.js --growth                     for packs with audio: the peak when all is loaded, at ten times the rows

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { binary, float32, int32, list, struct, tableFromArrays, tableToIPC, utf8 } from "@uwdata/flechette";
import { fileWriter, ParquetWriter } from "hyparquet-writer";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string" },
    against: { type: "string" },
    growth: { type: "boolean" },
    list: { type: "string" },
    checkout: { type: "string", default: fileURLToPath(new URL("..", import.meta.url)) },
  },
});
let ROWS = Number(values.rows ?? (values.growth ? 4000 : 1_000_000));
const ROUNDS = 5;
const AUDIO_BYTES = 32_000;
const PER_GROUP = 100;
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

/** @param columns - For each, the elements of its schema and a function that gives a row's value. */
async function writeParquet(name, columns, perGroup) {
  const elements = Object.entries(columns).flatMap(([column, [type]]) =>
    [type].flat().map((element) => ({ name: column, repetition_type: "REQUIRED", ...element })),
  );
  const schema = [{ name: "root", num_children: Object.keys(columns).length }, ...elements];
  const writer = new ParquetWriter({ writer: fileWriter(name), schema, statistics: false });
  for (let first = 0; first < ROWS; first += perGroup) {
    const rows = Array.from({ length: Math.min(perGroup, ROWS - first) }, (_, index) => first + index);
    const columnData = Object.entries(columns).map(([column, [, of]]) => ({ name: column, data: rows.map(of) }));
    await writer.write({ columnData, rowGroupSize: perGroup });
  }
  await writer.finish();
  return name;
}

/** One stream, whose batches are written one at a time. */
function writeArrow(type, audio) {
  const END = Buffer.from("ffffffff00000000", "hex");
  for (let first = 0; first < ROWS; first += PER_GROUP) {
    const rows = Array.from({ length: PER_GROUP }, (_, index) => first + index);
    const types = { id: utf8(), text: utf8(), audio: type };
    const table = tableFromArrays(
      { id: rows.map(id), text: rows.map(() => TEXT), audio: rows.map(() => audio) },
      { types },
    );
    const stream = Buffer.from(tableToIPC(table, { format: "stream" }));
    appendFileSync("data.arrow", stream.subarray(first === 0 ? 0 : 8 + stream.readInt32LE(4), -END.length));
  }
  appendFileSync("data.arrow", END);
  return "data.arrow";
}

const SAMPLES = Array.from({ length: AUDIO_BYTES / 4 }, (_, index) => Math.fround(Math.sin(index)));

/** Each of these is a single file that holds its audio, so that only the reader can keep memory flat. */
const PACKS = {
  "tar.gz"() {
    const audio = "a".repeat(AUDIO_BYTES).padEnd(512 * Math.ceil(AUDIO_BYTES / 512), "\0");
    const sample = (row) =>
      tarHeader(`${id(row)}.flac`, AUDIO_BYTES) +
      audio +
      tarHeader(`${id(row)}.txt`, TEXT.length) +
      TEXT.padEnd(512, "\0");
    return write("train.tar.gz", sample, { tail: "\0".repeat(1024) });
  },
  arrow: () => writeArrow(struct({ bytes: binary() }), { bytes: new Uint8Array(AUDIO_BYTES) }),
  "arrow-samples": () =>
    writeArrow(struct({ array: list(float32()), sampling_rate: int32() }), { array: SAMPLES, sampling_rate: 16000 }),
  "parquet-samples"() {
    const samples = [
      { converted_type: "LIST", num_children: 1 },
      { name: "list", repetition_type: "REPEATED", num_children: 1 },
      { name: "element", type: "FLOAT" },
    ];
    return writeParquet(
      "train.parquet",
      { audio: [samples, () => SAMPLES], sr: [{ type: "INT32" }, () => 16000] },
      PER_GROUP,
    );
  },
};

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
  async parquet() {
    const text = { type: "BYTE_ARRAY", converted_type: "UTF8" };
    const columns = {
      id: [text, id],
      text: [text, () => TEXT],
      audio: [{ type: "BYTE_ARRAY" }, () => Uint8Array.of(1)],
    };
    return writeParquet("train.parquet", columns, 10_000);
  },
  folder() {
    for (let row = 0; row < ROWS; row++) {
      if (row % 500 === 0) mkdirSync(`spk${row / 500}`);
      writeFileSync(path(row), "");
    }
    return ".";
  },
  stdin() {
    write("paths", (row) => `/data/${path(row)}\n`);
    return "-";
  },
};

async function timeListing(input) {
  const { openCorpus } = await import(pathToFileURL(join(values.checkout, "dist/index.js")));
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  const seconds = () => (performance.now() - start) / 1000;
  let [rows, first, tenth] = [0, 0, 0];
  for await (const { error, source } of openCorpus(input)) {
    if (error) throw error;
    if (values.growth) await source.load?.();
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

/** Makes a corpus in a new folder, and gives `measure` a function that lists it with the code of a checkout. */
async function withCorpus(make, measure) {
  const folder = mkdtempSync(join(tmpdir(), "speechtok-listing-"));
  try {
    process.chdir(folder);
    const input = await make();
    return measure((checkout = values.checkout) => {
      const flags = [
        `--rows=${ROWS}`,
        `--list=${input}`,
        `--checkout=${checkout}`,
        ...(values.growth ? ["--growth"] : []),
      ];
      const options = { input: input === "-" ? readFileSync("paths") : "" };
      return JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...flags], options));
    });
  } finally {
    process.chdir(tmpdir());
    rmSync(folder, { recursive: true });
  }
}

async function growthOf(make) {
  const [rows, peaks] = [ROWS, {}];
  for (ROWS of [rows, 10 * rows]) peaks[`megabytesAt${ROWS}`] = await withCorpus(make, (run) => run().peakMegabytes);
  ROWS = rows;
  return peaks;
}

function pairedRatio(run, other) {
  const ratios = Array.from({ length: ROUNDS }, () => Number((run().seconds / run(other).seconds).toFixed(2))).sort();
  return { timesAsLong: ratios[ROUNDS >> 1], least: ratios[0], most: ratios.at(-1) };
}

if (values.list) console.log(JSON.stringify(await timeListing(values.list)));
else {
  const other = values.against && resolve(values.against);
  for (const format of positionals.length > 0 ? positionals : Object.keys(values.growth ? PACKS : FORMATS)) {
    const make = FORMATS[format] ?? PACKS[format];
    const figures = values.growth
      ? await growthOf(make)
      : await withCorpus(make, (run) => (other ? pairedRatio(run, other) : run()));
    console.log(JSON.stringify({ format, ...figures }));
  }
}
