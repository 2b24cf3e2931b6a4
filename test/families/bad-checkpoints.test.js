import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { loadTokenizer } from "../../dist/index.js";
import { copyFolder, fixture, readEncoder, readQuantizer, refuses, zipOf } from "../support/checkpoints.js";
import { golden, saved, scratch } from "../support/files.js";

const ENCODER = golden("data2vec-repcodec/encoder.pt");
const asEncoder = (path) => readEncoder(path, 1);

describe("common mistakes with checkpoints", () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 377667514\n`;

  for (const [cause, contents] of [
    ["git lfs pull", pointer],
    ["web page", "<!DOCTYPE html><html><head><title>Google Drive - Virus scan warning</title>"],
    ["it is empty", ""],
    ["none of the formats", "fLaC and then some"],
    ["is compressed", gzipSync("a tar archive")],
  ]) {
    it(`says so: ${cause}`, async () => {
      const path = saved("model.pt", contents);
      await refuses(asEncoder(path), "MODEL_INVALID", path, cause);
      await refuses(readQuantizer(path), "MODEL_INVALID", path, cause);
    });
  }

  it("recognises a git-lfs pointer inside a folder", async () => {
    const weights = join(copyFolder(golden("hf-hubert/model")), "model.safetensors");
    writeFileSync(weights, pointer);
    await refuses(asEncoder(dirname(weights)), "MODEL_INVALID", weights, "git lfs pull");
  });

  it("tells other zips from checkpoints", async () => {
    await refuses(asEncoder(saved("a.zip", zipOf({ "hubert/model.pt": "" }))), "MODEL_INVALID", "Unpack it");
    await refuses(asEncoder(saved("a.pt2", zipOf({ "a/archive_format": "pt2" }))), "MODEL_UNSUPPORTED", "torch.export");
    await refuses(readQuantizer(golden("hf-hubert/features.npz")), "MODEL_UNSUPPORTED", ".npz");
  });

  it("names a path that does not exist, and does not wait on a pipe", async () => {
    const path = join(scratch(), "model.pt");
    await refuses(asEncoder(path), "MODEL_NOT_FOUND", path);
    await refuses(readQuantizer(path), "MODEL_NOT_FOUND", path);
    execFileSync("mkfifo", [path]);
    await refuses(asEncoder(path), "MODEL_INVALID", "pipe");
  });

  it("recognises an encoder and a quantizer that are swapped", async () => {
    const folder = golden("hf-hubert/model");
    for (const path of [ENCODER, folder, join(folder, "model.safetensors"), fixture("data2vec-l3.ts.pt")]) {
      await refuses(readQuantizer(path), "MODEL_MISMATCH", path, "Give it as --encoder");
    }
    for (const name of ["repcodec/strided.pkl", "kmeans/joblib.bin", "kmeans/v1.npy", "repcodec.ts.pt"]) {
      await refuses(asEncoder(fixture(name)), "MODEL_MISMATCH", name, "Give it as --quantizer");
    }
  });

  it("takes the first and the last layer, and no other number", async () => {
    for (const layer of [1, 4]) assert.equal((await readEncoder(ENCODER, layer)).settings.blocks, layer);
    for (const layer of [-1, 0, 5]) await refuses(readEncoder(ENCODER, layer), "LAYER_OUT_OF_RANGE", ENCODER, "1 to 4");
    await refuses(readEncoder(ENCODER, undefined), "INVALID_ARGUMENT", ENCODER);
    for (const layer of [1.5, Number.NaN])
      await refuses(loadTokenizer({ encoder: ENCODER, layer }), "INVALID_ARGUMENT", "layer");
  });
});

describe("damaged checkpoints", () => {
  const runs = { seed: 2, numRuns: Number(process.env.SPEECHTOK_FUZZ_RUNS ?? 40) };
  const inFolder = (folder, name) => [name, () => join(copyFolder(folder), name), (path) => asEncoder(dirname(path))];
  const alone = (source, read) => [
    source.split("/").slice(-2).join("/"),
    () => saved("model", readFileSync(source)),
    read,
  ];
  const quantizers = ["joblib.bin", "joblib-fortran64.bin", "joblib-zlib.bin", "pickle2.bin", "pickle5.bin", "v1.npy"];

  const binaries = [
    alone(fixture("encoders/hubert-omegaconf.pt"), asEncoder),
    alone(fixture("encoders/wavlm-microsoft.pt"), asEncoder),
    alone(golden("wav2vec2-legacy/encoder.pt"), asEncoder),
    alone(fixture("data2vec-l3.ts.pt"), (path) => readEncoder(path, 3)),
    alone(fixture("repcodec/two-codebooks.pkl"), readQuantizer),
    ...quantizers.map((name) => alone(fixture("kmeans", name), readQuantizer)),
    inFolder(golden("hf-hubert/model"), "model.safetensors"),
    inFolder(fixture("encoders/wavlm"), "pytorch_model-00003-of-00003.bin"),
  ];

  for (const [name, copy, read] of binaries) {
    it(`refuses ${name} by name wherever it is cut short`, async () => {
      const path = copy();
      const whole = readFileSync(path);
      const isRefused = (length) => {
        writeFileSync(path, whole.subarray(0, length));
        return refuses(read(path), "MODEL_INVALID", path);
      };
      const lengths = fc.nat(whole.length - 1);
      await fc.assert(fc.asyncProperty(lengths, isRefused), { ...runs, examples: [[whole.length - 1]] });
    });
  }
});
