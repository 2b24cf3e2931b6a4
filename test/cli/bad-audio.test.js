import assert from "node:assert/strict";
import { cpSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { readEncoder } from "../support/checkpoints.js";
import { flagsOf, jsonLines, speechtok } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { CHECKS, checkNamed, MODEL, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { succeedOnStandIn } from "../support/stand-in.js";
import { wavBytes } from "../support/wav.js";

const silence = (length) => ({ samples: new Float32Array(length), sampleRate: 16000 });

describe("bad audio in a job", () => {
  let folder;
  let expected;
  const BAD = ["b-cut-flac", "c-cut-wav", "d-empty", "e-infinite", "f-nan", "g-short", "h-text"];

  before(async () => {
    folder = scratch();
    const flac = readFileSync(WHOLE.audio[0]);
    const { samples } = await readAudio(flac);
    const files = {
      "._hidden.wav": "resource fork",
      "LICENSE.TXT": "text",
      "a-flac-by-content.WAV": flac,
      "b-cut-flac.flac": flac.subarray(0, flac.length / 2),
      "c-cut-wav.wav": wavBytes(samples).subarray(0, 50_000),
      "d-empty.wav": "",
      "e-infinite.wav": wavBytes(samples.with(9, Infinity), { float: true }),
      "f-nan.wav": wavBytes(samples.with(9, NaN), { float: true }),
      "g-short.wav": wavBytes(samples.subarray(0, 399)),
      "h-text.flac": "not audio",
      "i-piped.wav": wavBytes(samples, { dataSize: 0, riffSize: 0 }),
      "j-stereo.wav": wavBytes(
        [...samples].flatMap((sample) => [sample, sample]),
        { channels: 2 },
      ),
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
    expected = (await readNpz(WHOLE.tokens))[0].data;
  });

  it("is named on stderr and keeps its place, and the status is 3", async () => {
    const out = join(scratch(), "out.npz");
    const { status, stderr } = await speechtok(["tokenize", folder, ...flagsOf({ ...WHOLE.options, out })]);
    assert.equal(status, 3, stderr);
    assert.deepEqual(
      (await readNpz(out)).map(({ data }) => data),
      [expected, ...BAD.map(() => []), expected, expected],
    );
    for (const id of BAD) assert.match(stderr, new RegExp(`Set aside ${id}: .*${id}\\.(wav|flac): \\w+`));
    assert.match(stderr, /7 set aside. Skipped 2 files/);
  });

  it("is left out of JSON Lines, and still named with --quiet", async () => {
    const args = ["tokenize", join(folder, "absent.wav"), folder, ...MODEL, "--quiet"];
    const { status, stdout, stderr } = await speechtok(args);
    assert.equal(status, 3);
    assert.deepEqual(
      jsonLines(stdout).map(({ id }) => id),
      ["a-flac-by-content", "i-piped", "j-stereo"],
    );
    assert.equal(stderr.match(/^Set aside/gm).length, BAD.length + 1);
  });
});

describe("awkward audio", () => {
  it("gives no frame for a last chunk of 1 to 399 samples", async () => {
    const tokenizer = await loadTokenizer(WHOLE.options);
    for (const [samples, frames] of [
      [400, 1],
      [1_600_000, 4999],
      [1_600_001, 4999],
      [1_600_399, 4999],
      [1_600_400, 5000],
    ]) {
      assert.deepEqual((await tokenizer.tokenize(silence(samples))).shape, [1, frames]);
    }
    await tokenizer.close();
  });

  it("gives finite features for digital silence, in every family", async () => {
    for (const { name, options } of CHECKS) {
      const tokenizer = await loadTokenizer(options);
      const { data, shape } = await tokenizer.features(silence(16000));
      // These three have fewer frames in a second than the 49 of any other family.
      assert.ok(shape[0] >= ({ mimi: 13, s3: 25, snac: 47 }[/^[a-z\d]+/.exec(name)[0]] ?? 49), name);
      assert.ok(data.every(Number.isFinite), name);
      await tokenizer.close();
    }
  });

  it("resamples each input from its own rate", async () => {
    const tokenizer = await loadTokenizer(WHOLE.options);
    const resampled = await Promise.all([48000, 44100].map((sampleRate) => readAudio(WHOLE.audio[0], { sampleRate })));
    const [expected] = await readNpz(WHOLE.tokens);
    for (const audio of resampled) {
      const { tokens } = await tokenizer.tokenize(wavBytes(audio.samples, { ...audio, float: true }));
      assert.equal(tokens.length, expected.data.length);
      // The trip up and down loses the band just under 8 kHz.
      assert.ok(tokens.filter((token, frame) => token === expected.data[frame]).length > 0.7 * tokens.length);
    }
    await tokenizer.close();
  });
});

describe("weights that overflow", () => {
  const { options, audio } = checkNamed("hf-hubert #1");
  const { quantizer } = checkNamed("hubert-base-kmeans #1").options;

  /** A copy of the model with one tensor's first value replaced. */
  async function modelWith(tensor, value) {
    const encoder = join(scratch(), "model");
    cpSync(options.encoder, encoder, { recursive: true });
    const { source, byteOffset } = (await readEncoder(encoder, options.layer)).tensors[tensor];
    const bytes = readFileSync(source);
    bytes.writeFloatLE(value, byteOffset);
    writeFileSync(source, bytes);
    return { ...options, encoder, quantizer };
  }

  it("in fp16 give the tokens and features of fp32", async () => {
    const model = await modelWith("blocks.0.expand.bias", 1e5);
    const tokenize = (precision, device) => ["tokenize", audio[0], ...flagsOf({ ...model, precision, device })];
    const expected = await speechtok(tokenize("fp32", "cpu"));
    const onCpu = await speechtok(tokenize("fp16", "cpu"));
    assert.deepEqual([onCpu.status, onCpu.stdout], [0, expected.stdout]);
    const onStandIn = await succeedOnStandIn(tokenize("fp16", "cuda"));
    assert.match(onStandIn.stderr, /overflows in fp16 on ordinary speech/);
    assert.equal(onStandIn.stdout, expected.stdout);

    const load = (precision) => loadTokenizer({ ...model, precision, device: "cpu", quiet: true });
    const [half, full] = await Promise.all(["fp16", "fp32"].map(load));
    assert.deepEqual(await half.features(audio[0]), await full.features(audio[0]));
    await Promise.all([half.close(), full.close()]);
  });

  it("in fp16 are not run again from a file that has changed since it was loaded", async () => {
    const model = await modelWith("blocks.0.expand.bias", 1e5);
    const half = await loadTokenizer({ ...model, precision: "fp16", device: "cpu", quiet: true });
    utimesSync(join(model.encoder, "model.safetensors"), 5, 5);
    await assert.rejects(half.features(audio[0]), { code: "MODEL_INVALID", message: /changed while it was in use/ });
    await half.close();
  });

  it("are refused by name if they hold NaN", async () => {
    const model = await modelWith("blocks.1.key.weight", NaN);
    await assert.rejects(loadTokenizer(model), { code: "MODEL_INVALID", message: /NaN.*blocks\.1\.key\.weight/ });
  });
});
