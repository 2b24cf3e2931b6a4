import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import fc from "fast-check";
import { SpeechError } from "../../dist/core/errors.js";
import { readStats } from "../../dist/families/stats.js";
import { exportStore } from "../../dist/index.js";
import { byteSpan } from "../../dist/io/tensor.js";
import { openTokens } from "../../dist/store/token-source.js";
import { TextTokenizer } from "../../dist/text/text-tokenizer.js";
import { copyFolder, fixture, readCodec, readEncoder, readQuantizer, zipOf } from "../support/checkpoints.js";
import { fixtures, golden, goldenCodec, ROOT, saved, scratch } from "../support/files.js";
import { madeUpStore, wordTokenizer } from "../support/made-up-store.js";
import { changes, mutator } from "../support/mutations.js";
import { npyBytes } from "../support/npy.js";

const RUNS = Number(process.env.SPEECHTOK_FUZZ_RUNS ?? 25);
const SEED = Number(process.env.SPEECHTOK_FUZZ_SEED ?? 6);
/** It tells a hang from a slow machine: a case takes some milliseconds. */
const PATIENCE_MS = 10_000;

function refused(error) {
  assert.ok(error instanceof SpeechError && error.code !== "INTERNAL", error);
  // A slip of ours stays one when it is wrapped.
  assert.ok(!(error.cause instanceof TypeError || error.cause instanceof RangeError), error.cause);
}

/** What the engine relies on. */
function checkSpec({ settings, tensors }) {
  for (const value of Object.values(settings).flat()) assert.ok(typeof value !== "number" || Number.isFinite(value));
  for (const ref of Object.values(tensors)) {
    const size = typeof ref.source === "string" ? statSync(ref.source).size : ref.source.length;
    assert.ok([ref.byteOffset, ...ref.shape, ...ref.strides].every((n) => Number.isSafeInteger(n) && n >= 0));
    assert.ok(ref.byteOffset + byteSpan(ref) <= size);
  }
}

const encoder = async (path) => checkSpec(await readEncoder(path, 1));
const exported = async (path) => checkSpec(await readEncoder(path, undefined));
const quantizer = async (path, config) => checkSpec(await readQuantizer(path, config));
const stats = async (path) => checkSpec(await readStats(path));

async function codec(path) {
  const { encoder, quantizer, readDecoder } = await readCodec(path);
  for (const spec of [encoder, quantizer].concat((await readDecoder?.()) ?? [])) checkSpec(spec);
}

async function tokens(path) {
  for await (const { read } of (await openTokens(path)).entries()) {
    const codes = await read().catch(refused);
    if (!codes) continue;
    assert.ok(codes.shape.every((size) => Number.isSafeInteger(size) && size >= 0));
    assert.equal(codes.tokens.length, codes.shape[0] * codes.shape[1]);
  }
}

async function textIds(path) {
  const ids = [];
  (
    await (
      await TextTokenizer.load(path, {})
    ).encoder(
      () => false,
      () => {},
    )
  )("hello world! é", ids);
  assert.ok(ids.every(Number.isInteger));
}

async function shardBytes() {
  const out = join(scratch(), "shard.tar");
  await exportStore(await madeUpStore([{ id: "é", data: [1, 1, 2] }]), { out, dedup: true });
  return readFileSync(out);
}

const CODES = Int32Array.from({ length: 24 }, (_, index) => index);
const codesShaped = (shape) => npyBytes(CODES, shape, { descr: "<i4" });
const MOMENT = npyBytes(Float32Array.of(1, 2, 3, 4), [4]);
const nameOf = (path) => relative(join(ROOT, "test"), path);

// A target is a title, a function that gives a copy to be changed, and the way to read that copy.
const alone = (read) => (path) => [nameOf(path), () => saved(basename(path), readFileSync(path)), read];
const made = (read, name, contents) => [name, () => saved(name, contents), read];
const inFolder = (read, folder, ...names) =>
  names.map((name) => [
    nameOf(join(folder, name)),
    () => join(copyFolder(folder), name),
    (path) => read(dirname(path)),
  ]);
const stacked = (name) => {
  const copy = () => {
    const folder = scratch();
    writeFileSync(join(folder, "codes.npy"), codesShaped([12, 2]));
    writeFileSync(join(folder, "codes.len"), "5\n0\n7\n");
    return join(folder, name);
  };
  return [`${name} of stacked tokens`, copy, (path) => tokens(join(dirname(path), "codes.npy"))];
};

const HUGGING_FACE = ["config.json", "preprocessor_config.json", "model.safetensors"];
const KMEANS = ["joblib.bin", "joblib-fortran64.bin", "joblib-zlib.bin", "pickle2.bin", "pickle5.bin", "v1.npy"];
const TARGETS = [
  ...[
    fixture("encoders/hubert-omegaconf.pt"),
    fixture("encoders/wavlm-microsoft.pt"),
    golden("wav2vec2-legacy/encoder.pt"),
    golden("wav2vec2-finetuned/encoder.pt"),
    golden("whisper/tiny-test.pt"),
  ].map(alone(encoder)),
  ...["data2vec-l3.ts.pt", "pt2-2.14/data2vec-l3.pt2"].map((name) => alone(exported)(fixture(name))),
  alone(codec)(fixture("pt2-2.16/tokenizer.pt2")),
  ...inFolder(encoder, golden("hf-wavlm/model"), ...HUGGING_FACE),
  ...inFolder(encoder, goldenCodec("w2vbert-semantic/encoder"), "config.json", "preprocessor_config.json"),
  ...inFolder(encoder, fixture("encoders/hubert"), "model.safetensors.index.json"),
  ...inFolder(encoder, fixture("encoders/wavlm"), "pytorch_model-00003-of-00003.bin"),
  ...[
    ...KMEANS.map((name) => fixture("kmeans", name)),
    fixture("repcodec/two-codebooks.pkl"),
    fixture("repcodec.ts.pt"),
    fixture("pt2-2.14/repcodec.pt2"),
    goldenCodec("w2vbert-semantic/model.safetensors"),
  ].map(alone(quantizer)),
  alone((path) => quantizer(fixture("repcodec/strided.pkl"), path))(fixture("repcodec/strided.yaml")),
  alone(stats)(goldenCodec("w2vbert-semantic/stats.pt")),
  made(stats, "stats.npz", zipOf({ "mean.npy": MOMENT, "std.npy": MOMENT }, { compress: true })),
  ...["checkpoint.th", "exported.bin"].map((name) => alone(codec)(goldenCodec("encodec-audiocraft", name))),
  ...inFolder(codec, goldenCodec("encodec-hf/model"), "config.json"),
  ...inFolder(codec, goldenCodec("dac-hf/model"), "config.json"),
  alone(codec)(goldenCodec("dac-original/weights.pth")),
  ...inFolder(codec, goldenCodec("mimi-hf/model"), "config.json"),
  alone(codec)(goldenCodec("mimi-moshi/tokenizer.safetensors")),
  ...inFolder(codec, goldenCodec("snac/model-attention"), "config.json", "pytorch_model.bin"),
  ...["s3-v1/25hz/speech_tokenizer_v1.onnx", "s3-v2/speech_tokenizer_v2.onnx", "s3-v3/state_dict.pt"].map((name) =>
    alone(codec)(goldenCodec(name)),
  ),
  ...inFolder(codec, goldenCodec("xcodec2/model-hf"), "config.json", "model.safetensors"),
  ...[
    golden("data2vec-repcodec/tokens.npz"),
    goldenCodec("encodec-hf/codes-1.5kbps.npz"),
    golden("hubert-base-kmeans/upstream/test_0_2.km"),
  ].map(alone(tokens)),
  made(tokens, "codes.npy", codesShaped([1, 2, 12])),
  made(tokens, "codes.jsonl", '{"id": "a", "tokens": [[1, 2], [3, 4]]}\n{"id": 7, "tokens": [5, 6]}\n'),
  made(tokens, "codes.txt", "1 2 3\n4 5 6"),
  made(tokens, "kaldi.txt", "u1 1 2 3\nu2 [ 4 5 ]\n"),
  made(tokens, "shard.tar", await shardBytes()),
  ...["jsonl", "bin"].flatMap((kind) =>
    inFolder(
      (folder) => tokens(join(folder, `x.${kind}`)),
      fixtures("sequences-v1"),
      ...(kind === "bin" ? ["x.idx"] : ["x.jsonl", "x.jsonl.recipe.json"]),
    ),
  ),
  made(textIds, "tokenizer.json", readFileSync(wordTokenizer([{ content: "world!" }]))),
  ...["codes.npy", "codes.len"].map(stacked),
];

describe("stacked tokens", () => {
  for (const lengths of ["-1\n6\n", "0.5\n6\n", "6\n7\n"]) {
    it(`refuses the lengths ${JSON.stringify(lengths)}, which would shift or outrun the frames`, async () => {
      const path = saved("codes.npy", codesShaped([12, 2]));
      writeFileSync(join(dirname(path), "codes.len"), lengths);
      await assert.rejects(tokens(path), /codes\.len, line \d, is not a number of frames/);
    });
  }
});

describe("a mutated file gives a sound result or a SpeechError", () => {
  for (const [title, copy, read] of TARGETS) {
    it(title, async function () {
      this.timeout(0);
      const path = copy();
      await read(path);
      const mutate = await mutator(path);
      const isSafe = async (list) => {
        writeFileSync(path, mutate(list));
        const started = process.cpuUsage();
        await read(path).catch(refused);
        assert.ok(process.cpuUsage(started).user / 1000 < PATIENCE_MS);
      };
      await fc.assert(fc.asyncProperty(changes, isSafe), {
        seed: SEED,
        numRuns: RUNS,
        timeout: 6 * PATIENCE_MS,
        endOnFailure: true,
      });
    });
  }
});
