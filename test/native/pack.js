#!/usr/bin/env node
// Writes a folder that checks and times the engine on a machine with PyTorch, CMake and a compiler, and nothing else.
// It travels with the checkout, whose sources and golden files it uses where they lie.
//
// golden.txt and timing.txt are words and quoted strings, read by test/native/pack.cpp. A list is its length and then
// its items. A file is a list of cases, and
//   case    = name maxChunk operations takes16Bits encoder stats quantizer decoder clips features tokens prepared
//             (the encoder is a model, the next three are lists of one model or none, and the rest lists of arrays)
//   model   = family file isProgram graph list(name kind value) list(name tensor)
//   tensor  = file byteOffset dtype list(size) list(stride)
//   array   = file byteOffset numpyType scale list(size)
// A path starts at the pack. A tensor with an empty one is noise, which is made where the pack runs.
import { cpSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { readAudio } from "../../dist/index.js";
import { decoderOf, toDecoderInput } from "../../dist/jobs/decoder.js";
import { precisionsOnGpu } from "../../dist/recipes/precision.js";
import { resolveModel } from "../../dist/recipes/resolve.js";
import { operationsFor } from "../../dist/tasks/bench/arithmetic.js";
import { randomModel } from "../../dist/tasks/bench/random-model.js";
import { bundledSpeech } from "../../dist/tasks/bench/timing.js";
import { goldenCodec, ROOT } from "../support/files.js";
import { CHECKS, checkNamed, DECODE_CHECKS, EXPORT_CHECKS } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const [folder, ...extra] = process.argv.slice(2);
if (!folder || folder.startsWith("-") || extra.length > 0) {
  console.error("Usage: node test/native/pack.js FOLDER");
  process.exit(2);
}
mkdirSync(join(folder, "data"), { recursive: true });

const quoted = JSON.stringify;
const list = (items) => [items.length, ...items].join(" ");
const fromPack = (path) => relative(realpathSync(folder), realpathSync(path));
const stored = new Map();

/** Names a file of the checkout, or writes an array into the pack, once for each key. */
function file(source, key = source) {
  if (typeof source === "string") return quoted(source && fromPack(source));
  if (!stored.has(key)) {
    stored.set(key, `data/${stored.size}.bin`);
    writeFileSync(join(folder, stored.get(key)), source);
  }
  return quoted(stored.get(key));
}

const tensor = ({ source, byteOffset, dtype, shape, strides }) =>
  [file(source), byteOffset, dtype, list(shape), list(strides)].join(" ");

/** Most clips were recorded in 16 bits, and so fit in half the room. */
function clip(samples, key, length = samples.length) {
  const whole = Int16Array.from(samples, (sample) => sample * 2 ** 15);
  const fits = samples.every((sample, index) => sample * 2 ** 15 === whole[index]);
  return [file(fits ? whole : samples, key), 0, fits ? `<i2 ${2 ** -15}` : "<f4 1", list([length])].join(" ");
}

/** An array of an .npz, where it lies unless the file is compressed. */
function member(path, { name, dtype, data }, shape) {
  const typed =
    { "<i8": () => BigInt64Array.from(data, BigInt), "<i4": () => Int32Array.from(data) }[dtype]?.() ?? data;
  const bytes = new Uint8Array(typed.buffer);
  const offset = readFileSync(path).indexOf(bytes);
  return [offset < 0 ? file(bytes, `${path}/${name}`) : file(path), Math.max(offset, 0), dtype, 1, list(shape)].join(
    " ",
  );
}

function setting(value) {
  if (Array.isArray(value)) return `list ${list(value)}`;
  return typeof value === "string" ? `text ${quoted(value)}` : `number ${Number(value)}`;
}

function model({ family, path, isProgram = false, graph = "", settings, tensors }) {
  return [
    `\n${family} ${isProgram ? file(path) : quoted(family)} ${Number(isProgram)} "${graph.replace(/["\\]/g, "\\$&")}"`,
    list(Object.entries(settings).map(([name, value]) => `${name} ${setting(value)}`)),
    list(Object.entries(tensors).map(([name, ref]) => `\n${name} ${tensor(ref)}`)),
  ].join(" ");
}

function packedCase(
  name,
  { encoder, stats, quantizer, decoder, maxChunk },
  { clips, features = [], tokens = [], prepared = [], operations = 0 },
) {
  const takes16Bits = precisionsOnGpu({ encoder }, []).includes("fp16");
  return [
    `\n${quoted(name)} ${maxChunk} ${operations} ${Number(takes16Bits)}`,
    model(encoder),
    ...[stats, quantizer, decoder].map((part) => list(part ? [model(part)] : [])),
    ...[clips, features, tokens, prepared].map(list),
  ].join("\n");
}

async function expected(path, shapeOf) {
  if (!path) return [];
  return (await readNpz(path)).map((array) => member(path, array, shapeOf(array.shape)));
}

async function clipOf(path) {
  return clip((await readAudio(path)).samples, path);
}

/** The expected rows are pairs of frames, and this clip's last row is half filler. */
async function filterbankCase() {
  const prepared = await expected(goldenCodec("w2vbert-semantic/fbank.npz"), ([rows, width]) => [rows * width - 80]);
  const inputs = { clips: [await clipOf(goldenCodec("audio/3s.flac"))], prepared: prepared.slice(0, 1) };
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
for (const { name, codec, codes, waveform } of DECODE_CHECKS) {
  const decoding = await decoderOf(await resolveModel({ codec }, {}));
  const input = toDecoderInput(await codes(), decoding.decoder);
  const clips = [[file(input), 0, "<f4 1", list([input.length])].join(" ")];
  golden.push(packedCase(name, decoding, { clips, features: await expected(waveform, ([samples]) => [samples, 1]) }));
}
writeFileSync(join(folder, "golden.txt"), `${list(golden)}\n`);

const fullSize = randomModel();
for (const part of [fullSize.encoder, fullSize.quantizer]) {
  for (const ref of Object.values(part.tensors)) ref.source = "";
}
const speech = { clips: [], operations: 0 };
const utterances = [];
for await (const utterance of bundledSpeech()) utterances.push(utterance);
// Each is the start of the longest, which is stored once.
const [longest] = utterances.map(({ source }) => source.samples).sort((a, b) => b.length - a.length);
for (const { source } of utterances) {
  speech.clips.push(clip(longest, longest, source.samples.length));
  speech.operations += operationsFor(fullSize, source.samples.length);
}
writeFileSync(join(folder, "timing.txt"), `${list([packedCase("data2vec large + RepCodec", fullSize, speech)])}\n`);

writeFileSync(join(folder, "checkout.txt"), fromPack(ROOT));
cpSync(join(ROOT, "test/native/run.sh"), join(folder, "run.sh"));
console.error(
  `Copy ${folder} and the checkout to the other machine, in the same places to each other, and run run.sh.`,
);
