import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readAudio } from "../../dist/index.js";
import { flagsOf, speechtok, succeed } from "../support/cli.js";
import { goldenCodec, saved, scratch } from "../support/files.js";
import { assertClose, checkNamed, DECODE_CHECKS, DEVICES } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { wavBytes } from "../support/wav.js";

const AUDIOCRAFT = checkNamed("encodec-audiocraft #1");
const HUGGING_FACE = checkNamed("encodec-hf #2");
const waveformOf = async (name) => (await readNpz(goldenCodec(name, "decoded.npz")))[0].data;

describe("decode", () => {
  for (const device of DEVICES) {
    for (const { name, codec, tokens, index, waveform } of DECODE_CHECKS) {
      it(`${name}: gives the original's waveform at the codec's rate, on ${device}`, async () => {
        const out = join(scratch(), "listen.wav");
        await succeed(["decode", tokens, ...flagsOf({ index, codec, device, out })]);
        const { samples, sampleRate } = await readAudio(out);
        assertClose(samples, (await readNpz(waveform))[0].data);
        assert.equal(sampleRate, /^(encodec-hf|dac-original|mimi)/.test(name) ? 24000 : 16000);
      });
    }
  }

  for (const [extension, means, codec] of [
    ["npz", "the recipe beside it", []],
    ["npy", "the recipe beside it", []],
    ["jsonl", "--codec", ["--codec", AUDIOCRAFT.options.codec]],
  ]) {
    it(`decodes its own .${extension} by ${means}, each utterance under its id`, async () => {
      const cwd = scratch();
      await succeed(
        ["tokenize", ...AUDIOCRAFT.audio.slice(0, 2), ...flagsOf(AUDIOCRAFT.options), "--out", `codes.${extension}`],
        { cwd },
      );
      await succeed(["decode", `codes.${extension}`, ...codec, "--out", "wavs"], { cwd });
      assert.deepEqual(readdirSync(join(cwd, "wavs")), ["2s.wav", "3s.wav"]);
      assertClose((await readAudio(join(cwd, "wavs/3s.wav"))).samples, await waveformOf("encodec-audiocraft"));
    });
  }

  it("decodes VoiceCraft's text, however it was saved", async () => {
    const { data, shape } = (await readNpz(AUDIOCRAFT.tokens))[1];
    const lines = [0, 1, 2, 3].map((row) => data.slice(row * shape[1], (row + 1) * shape[1]).join(" "));
    const out = join(scratch(), "listen.wav");
    await succeed([
      "decode",
      saved("x.txt", `\ufeff${lines.join(" \r\n")}\r\n\r\n`),
      "--codec",
      AUDIOCRAFT.options.codec,
      "--out",
      out,
    ]);
    assertClose((await readAudio(out)).samples, await waveformOf("encodec-audiocraft"));
  });

  it("replaces its own files, and never a recording", async () => {
    const cwd = scratch();
    const recording = wavBytes(new Float32Array(999).fill(0.1));
    writeFileSync(join(cwd, "a.wav"), recording);
    await succeed(["tokenize", "a.wav", ...flagsOf(AUDIOCRAFT.options), "--out", "codes.npz"], { cwd });
    for (const _ of [1, 2]) await succeed(["decode", "codes.npz", "--out", "wavs"], { cwd });
    const { status, stderr } = await speechtok(["decode", "codes.npz", "--out", "."], { cwd });
    assert.deepEqual([status, readFileSync(join(cwd, "a.wav"))], [1, recording]);
    assert.match(stderr, /a.wav exists and was not written by decode/);
  });

  it("checks a codec against the recipe, and trusts no recipe that a later result wrote", async () => {
    const cwd = scratch();
    const decode = (...flags) => speechtok(["decode", "codes.npz", "--out", "x.wav", ...flags], { cwd });
    await succeed(["tokenize", AUDIOCRAFT.audio[0], ...flagsOf(AUDIOCRAFT.options), "--out", "codes.npz"], { cwd });
    assert.match(
      (await decode("--codec", HUGGING_FACE.options.codec)).stderr,
      /is not the encoder of codes.recipe.json/,
    );
    await succeed(["tokenize", AUDIOCRAFT.audio[0], ...flagsOf(HUGGING_FACE.options), "--out", "codes.npy"], { cwd });
    assert.match((await decode()).stderr, /no recipe of its own/);
  });

  it("sets bad codes aside, and writes nowhere but in the folder", async () => {
    const cwd = scratch();
    const rows = [
      '{"id":"../up","tokens":[1,2]}',
      '{"id":"ragged","tokens":[[1],[]]}',
      '{"id":"cut',
      '{"id":"large","tokens":[128]}',
    ];
    writeFileSync(join(cwd, "codes.jsonl"), rows.join("\n"));
    const decode = (out) =>
      speechtok(["decode", "codes.jsonl", "--codec", AUDIOCRAFT.options.codec, "--out", out], { cwd });
    const { status, stderr } = await decode("wavs");
    assert.equal(status, 3);
    assert.match(stderr, /unequal lengths.*line 3.*The codes hold 128/s);
    assert.deepEqual(readdirSync(cwd, { recursive: true }).sort(), ["codes.jsonl", "wavs", "wavs/%2E.%2Fup.wav"]);
    assert.equal((await decode("one.wav")).status, 2);
  });
});
