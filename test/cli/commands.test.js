import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { progressLine } from "../../dist/cli/job-display.js";
import { openEngine } from "../../dist/jobs/open-engine.js";
import { resolveModel } from "../../dist/recipes/resolve.js";
import { BIN, flagsOf, jsonLines, speechtok, startNode, succeed } from "../support/cli.js";
import { golden, scratch, sharedData, skip } from "../support/files.js";
import { assertClose, CHUNKED, DEVICES, EXPORT_CHECKS, expectedTokens, MODEL, WHOLE } from "../support/golden.js";
import { readNpy, readNpz } from "../support/npy.js";

const IDS = WHOLE.audio.map((path) => basename(path, ".flac"));

describe("speechtok tokenize and features", () => {
  it("prints JSON Lines on stdout, and nothing else with --quiet", async () => {
    const { stdout, stderr } = await succeed(["tokenize", golden("audio"), ...MODEL, "--quiet"]);
    assert.deepEqual(
      jsonLines(stdout),
      (await expectedTokens()).map((tokens, index) => ({ id: IDS[index], tokens })),
    );
    assert.equal(stderr, "");
  });

  it("writes a file for each LibriSpeech split, and needs no config for a released RepCodec", async () => {
    const folder = scratch();
    for (const [index, id] of IDS.entries()) {
      const path = join(
        folder,
        "LibriSpeech",
        index < 1 ? "test-other" : "dev-clean",
        ...id.split("-", 2),
        `${id}.flac`,
      );
      mkdirSync(dirname(path), { recursive: true });
      copyFileSync(WHOLE.audio[index], path);
    }
    writeFileSync(join(folder, "LibriSpeech/LICENSE.TXT"), "text");
    copyFileSync(WHOLE.options.quantizer, join(folder, "data2vec_large_l18.pkl"));
    const model = flagsOf({ ...WHOLE.options, quantizer: "data2vec_large_l18.pkl", quantizerConfig: undefined });
    const { stdout, stderr } = await succeed(["tokenize", "LibriSpeech/", ...model, "--out", "tkns/{split}.npz"], {
      cwd: folder,
    });
    const tokens = async (split) => (await readNpz(join(folder, `tkns/${split}.npz`))).map(({ data }) => data);
    assert.deepEqual([...(await tokens("test-other")), ...(await tokens("dev-clean"))], await expectedTokens());
    assert.equal(readFileSync(join(folder, "tkns/dev-clean.ids"), "utf8"), `${IDS.slice(1).join("\n")}\n`);
    assert.equal(stdout, "");
    assert.match(stderr, /4 utterances.*Skipped 1 file/);
    assert.match(stderr, /trained on layer 18, but --layer is 3/);
  });

  it("stacks features in a .npy, with their lengths", async () => {
    const out = join(scratch(), "features.npy");
    await succeed(["features", ...WHOLE.audio, ...MODEL, "--out", out]);
    const expected = await readNpz(WHOLE.features);
    assertClose(
      readNpy(out).data,
      expected.flatMap(({ data }) => [...data]),
    );
    assert.equal(
      readFileSync(out.replace(".npy", ".len"), "utf8"),
      expected.map(({ shape }) => `${shape[0]}\n`).join(""),
    );
  });

  it("gives shards that join to the whole, empty ones too", async () => {
    const folder = scratch();
    const shards = [0, 1, 2, 3, 4];
    const out = join(folder, "{shard}.km");
    await Promise.all(
      shards.map((index) => succeed(["tokenize", golden("audio"), ...MODEL, "--shard", `${index}/5`, "--out", out])),
    );
    const joined = shards.map((index) => readFileSync(join(folder, `${index}.km`), "utf8")).join("");
    assert.equal(joined, (await expectedTokens()).map((tokens) => `${tokens.join(" ")}\n`).join(""));
  });

  it("ends quietly when its reader goes away", async () => {
    const script = `const child = require("node:child_process").spawn(process.execPath, process.argv.slice(1), { stdio: ["ignore", "pipe", "inherit"] });
      child.stdout.destroy(); child.on("exit", (status) => process.exit(status));`;
    const run = await startNode(["-e", script, BIN, "tokenize", golden("audio"), ...MODEL, "--quiet"]).ended;
    assert.deepEqual([run.status, run.stderr], [0, ""]);
  });

  for (const [signal, status] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ]) {
    it(`leaves an earlier result as it was on ${signal}`, async () => {
      const [corpus, folder] = [scratch(), scratch()];
      for (let index = 0; index < 500; index++) copyFileSync(WHOLE.audio[3], join(corpus, `${index}.flac`));
      writeFileSync(join(folder, "out.npz"), "earlier");
      const { child, ended } = startNode([BIN, "tokenize", corpus, ...MODEL, "--out", join(folder, "out.npz")]);
      await once(child.stderr, "readable");
      child.kill(signal);
      assert.equal((await ended).status, status);
      assert.deepEqual(
        readdirSync(folder).filter((name) => !name.endsWith(".spool")),
        ["out.npz"],
      );
      assert.equal(readFileSync(join(folder, "out.npz"), "utf8"), "earlier");
    });
  }

  it("keeps an earlier result when no input exists", async () => {
    const out = join(scratch(), "out.km");
    writeFileSync(out, "earlier");
    const { status, stderr } = await speechtok(["tokenize", "mistyped/", ...MODEL, "--out", out]);
    assert.deepEqual([status, readFileSync(out, "utf8"), readdirSync(dirname(out))], [1, "earlier", ["out.km"]]);
    assert.match(stderr, /None of the inputs exists/);
  });

  it("counts progress inside a long recording", async () => {
    const { engine } = await openEngine({}, () => resolveModel(CHUNKED.options, {}));
    const call = engine.run("tokenize", { samples: new Float32Array(600 * 16000), sampleRate: 16000 });
    const seen = new Set();
    const timer = setInterval(() => seen.add(engine.secondsDone), 1);
    await call.finally(() => clearInterval(timer));
    assert.equal(engine.secondsDone, 600);
    assert.ok([...seen].some((seconds) => seconds > 0 && seconds < 600));
    await engine.close();
  });

  it("words progress as audio done, speed and time left", () => {
    const tally = { done: 90, alreadyDone: 0, dropped: 0, setAside: 10, skipped: 0, audioSeconds: 7200, total: 400 };
    assert.equal(progressLine(tally, 600), "100/400, 2.0 h of audio, 12.0x real time, 30.0 min left");
  });
});

describe("speechtok's refusals", () => {
  const [clip] = WHOLE.audio;
  const withModel = (options) => ["tokenize", clip, ...flagsOf({ ...WHOLE.options, ...options })];

  async function refuses(args, status, message) {
    const run = await speechtok(args, { cwd: scratch() });
    assert.deepEqual([run.status, run.stdout], [status, ""], run.stderr);
    assert.match(run.stderr, message);
    assert.doesNotMatch(run.stderr, /^\s+at /m);
  }

  for (const [title, args, status, message] of [
    ["an unknown flag", ["tokenize", clip, "--layr", 3], 2, /--layer/],
    ["no input", ["tokenize"], 2, /input/],
    ["features without --out", ["features", clip], 2, /--out/],
    ["an unknown preset", ["tokenize", clip, "--model", "hubert"], 2, /hubert_base_l9_km500/],
    ["a preset at another layer", ["tokenize", clip, "--layer", 3], 2, /for layer 10, not 3/],
    ["a preset with other files", withModel({ model: "data2vec_large_l18" }), 2, /models add/],
    ["no layer", withModel({ layer: undefined }), 2, /--layer/],
    ["no quantizer", withModel({ quantizer: undefined, quantizerConfig: undefined }), 2, /--quantizer/],
    ["a chunk in seconds", withModel({ maxChunk: 30 }), 2, /samples, not seconds/],
    ["an unknown precision", withModel({ precision: "fp8" }), 2, /fp32, bf16, fp16, int16, int8 or fast/],
    ["a shard with no place in the name", withModel({ shard: "0/2", out: "x.npz" }), 2, /\{shard\}/],
    ["layer 0", withModel({ layer: 0 }), 1, /layer/],
    ["a layer past the last", withModel({ layer: 5 }), 1, /\b4\b/],
    ["a missing checkpoint", withModel({ encoder: "absent.pt" }), 1, /absent\.pt/],
    ["another layer of an export", withModel({ encoder: EXPORT_CHECKS[0].options.encoder, layer: 2 }), 1, /layer 3/],
  ]) {
    it(`${title}: status ${status}`, () => refuses(args, status, message));
  }

  it("--device cuda without a GPU: status 1", function () {
    if (DEVICES.includes("cuda")) skip(this, "this machine has a GPU");
    return refuses(withModel({ device: "cuda" }), 1, /no NVIDIA GPU.*--device cpu/);
  });

  it("a quantizer of another width: status 1", function () {
    const quantizer = sharedData(this, "upstream/kmeans/km_feat_layer_22");
    return refuses(withModel({ quantizer, quantizerConfig: undefined }), 1, /width 1024.*width 48/);
  });

  it("TorchScript from the Hub: status 1", async () => {
    const [cache, commit] = [scratch(), "a".repeat(40)];
    const snapshot = join(cache, "models--lab--model/snapshots", commit);
    for (const folder of [snapshot, join(snapshot, "../../refs")]) mkdirSync(folder, { recursive: true });
    writeFileSync(join(snapshot, "../../refs/main"), commit);
    copyFileSync(EXPORT_CHECKS[0].options.encoder, join(snapshot, "encoder.pt"));
    const env = { HF_HUB_CACHE: cache, HF_HUB_OFFLINE: "1" };
    const { status, stderr } = await speechtok(withModel({ encoder: "hf://lab/model/encoder.pt" }), { env });
    assert.equal(status, 1);
    assert.match(stderr, /TorchScript program, never run from a download/);
  });

  it("a checkpoint that is cut short: status 1, and no output", async () => {
    const [encoder, out] = ["cut.pt", "out.npz"].map((name) => join(scratch(), name));
    writeFileSync(encoder, readFileSync(WHOLE.options.encoder).subarray(0, 500_000));
    await refuses(withModel({ encoder, out }), 1, /cut\.pt/);
    assert.ok(!existsSync(out));
  });
});

describe("a typing mistake", () => {
  it("suggests what a mistyped flag, command or preset may mean", async () => {
    for (const [args, meant] of [
      [["tokenize", "x.wav", "--precison", "fast"], "--precision"],
      [["train", "kmean"], "kmeans"],
      [["models", "pull", "moncast"], "mooncast"],
    ]) {
      const { status, stderr } = await speechtok(args);
      assert.deepEqual([status, stderr.includes(`Did you mean ${meant}?`)], [2, true], stderr);
    }
  });
});
