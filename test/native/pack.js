#!/usr/bin/env node
// Writes a folder that checks and times the engine on a machine with PyTorch, CMake and a compiler, and nothing else.
//
// golden.txt and timing.txt are words and quoted strings, read by native/check/pack.cpp. A list is its length and then
// its items. A file is a list of cases, and
//   case    = name maxChunk operations encoder list(model) list(clip) list(features) list(tokens) list(prepared)
//             (the encoder is a model, and the last four are lists of tensors)
//   model   = family file list(name kind value) list(name tensor)
//   tensor  = file byteOffset dtype list(size) list(stride)
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { operationsFor } from "../../dist/bench/arithmetic.js";
import { randomModel } from "../../dist/bench/random-model.js";
import { bundledSpeech } from "../../dist/bench/speech.js";
import { rowMajorStrides } from "../../dist/checkpoints/spec.js";
import { readAudio } from "../../dist/index.js";
import { resolveModel } from "../../dist/recipes/resolve.js";
import { goldenCodec, ROOT } from "../support/files.js";
import { CHECKS, checkNamed, EXPORT_CHECKS } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const [folder, ...extra] = process.argv.slice(2);
if (!folder || folder.startsWith("-") || extra.length > 0) {
  console.error("Usage: node test/native/pack.js FOLDER");
  process.exit(2);
}
mkdirSync(join(folder, "data"), { recursive: true });

const quoted = JSON.stringify;
const list = (items) => [items.length, ...items].join(" ");
const stored = new Map();

/** Copies a path's or an array's bytes into the pack, once. */
function file(source, key = source) {
  if (!stored.has(key)) {
    stored.set(key, `data/${stored.size}.bin`);
    writeFileSync(join(folder, stored.get(key)), typeof source === "string" ? readFileSync(source) : source);
  }
  return quoted(stored.get(key));
}

const tensor = ({ source, byteOffset, dtype, shape, strides }, key) =>
  [file(source, key), byteOffset, dtype, list(shape), list(strides)].join(" ");

const array = (values, shape, key) =>
  tensor(
    { source: Float32Array.from(values), byteOffset: 0, dtype: "float32", shape, strides: rowMajorStrides(shape) },
    key,
  );

function setting(value) {
  if (Array.isArray(value)) return `list ${list(value)}`;
  return typeof value === "string" ? `text ${quoted(value)}` : `number ${Number(value)}`;
}

function model({ family, path, settings, tensors }) {
  return [
    `\n${family} ${family === "torchscript" ? file(path) : quoted(family)}`,
    list(Object.entries(settings).map(([name, value]) => `${name} ${setting(value)}`)),
    list(Object.entries(tensors).map(([name, ref]) => `\n${name} ${tensor(ref)}`)),
  ].join(" ");
}

function packedCase(
  name,
  { encoder, stats, quantizer, maxChunk },
  { clips, features = [], tokens = [], prepared = [], operations = 0 },
) {
  const models = [stats, quantizer].filter(Boolean).map(model);
  return [
    `\n${quoted(name)} ${maxChunk} ${operations}`,
    model(encoder),
    ...[models, clips, features, tokens, prepared].map(list),
  ].join("\n");
}

async function expected(path, shapeOf) {
  if (!path) return [];
  return (await readNpz(path)).map(({ name, data, shape }) => array(data, shapeOf(shape), `${path}/${name}`));
}

async function clipOf(path) {
  const { samples } = await readAudio(path);
  return array(samples, [samples.length], path);
}

/** The expected rows are pairs of frames, and this clip's last row is half filler. */
async function filterbankCase() {
  const [{ data }] = await readNpz(goldenCodec("w2vbert-semantic/fbank.npz"));
  const frames = data.slice(0, -80);
  const inputs = { clips: [await clipOf(goldenCodec("audio/3s.flac"))], prepared: [array(frames, [frames.length])] };
  return packedCase(
    "w2vbert-semantic: filterbank",
    await resolveModel(checkNamed("w2vbert-semantic #1").options, {}),
    inputs,
  );
}

const golden = [await filterbankCase()];
for (const check of [...CHECKS, ...EXPORT_CHECKS]) {
  const clips = await Promise.all(check.audio.map(clipOf));
  const features = await expected(check.features, (shape) => shape);
  const tokens = await expected(check.tokens, (shape) => [1, ...shape].slice(-2));
  golden.push(packedCase(check.name, await resolveModel(check.options, {}), { clips, features, tokens }));
}
writeFileSync(join(folder, "golden.txt"), `${list(golden)}\n`);

const fullSize = randomModel();
const speech = { clips: [], operations: 0 };
const utterances = [];
for await (const utterance of bundledSpeech()) utterances.push(utterance);
// Each is the start of the longest, which is stored once.
const [longest] = utterances.map(({ source }) => source.samples).sort((a, b) => b.length - a.length);
for (const { source } of utterances) {
  speech.clips.push(array(longest, [source.samples.length], longest));
  speech.operations += operationsFor(fullSize, source.samples.length);
}
writeFileSync(join(folder, "timing.txt"), `${list([packedCase("data2vec large + RepCodec", fullSize, speech)])}\n`);

for (const part of ["CMakeLists.txt", "native"]) cpSync(join(ROOT, part), join(folder, part), { recursive: true });
cpSync(join(ROOT, "test/native/run.sh"), join(folder, "run.sh"));

const bytes = readdirSync(folder, { recursive: true }).reduce(
  (sum, name) => sum + statSync(join(folder, name)).size,
  0,
);
console.error(`Packed ${Math.ceil(bytes / 1e6)} MB. Copy ${folder} to the other machine and run its run.sh.`);
