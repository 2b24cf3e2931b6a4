import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readAudio } from "../../../dist/index.js";
import { jsonl, list, tree } from "../../support/corpus.js";
import { wavBytes } from "../../support/wav.js";

/** Each sample tells its position. */
const ramp = (length, options) =>
  wavBytes(
    Float32Array.from({ length }, (_, index) => (index % 32768) / 32768),
    options,
  );
const valuesOf = async ({ source }) => Array.from((await readAudio(source)).samples, (sample) => sample * 32768);
const rangeOf = async (utterance) => {
  const values = await valuesOf(utterance);
  return [values[0], values.at(-1) + 1];
};

describe("segments", () => {
  const source = (channels, source) => ({ type: "file", channels, source });

  it("are cut where their toolkit cuts", async () => {
    // At 8 kHz the start is sample 800.6, the length 400.6, and the end 1201.2.
    const [start, duration, end] = [0.100075, 0.050075, 0.15015];
    const root = tree(
      ["a.wav", ramp(8000, { sampleRate: 8000 })],
      ["wav.scp", "a a.wav"],
      ["segments", `u a ${start} ${end}`],
      ["nemo.json", jsonl({ audio_filepath: "a.wav", offset: start, duration })],
      [
        "cuts.jsonl",
        jsonl({
          id: "u",
          type: "MonoCut",
          start,
          duration,
          channel: 0,
          recording: { sources: [source([0], "a.wav")] },
        }),
      ],
      [
        "G.json",
        JSON.stringify({ audios: [{ path: "a.wav", segments: [{ sid: "u", begin_time: start, end_time: end }] }] }),
      ],
    );
    const expected = {
      "wav.scp": [801, 1201],
      "G.json": [801, 1201],
      "cuts.jsonl": [801, 1202],
      "nemo.json": [800, 1200],
    };
    for (const [name, range] of Object.entries(expected))
      assert.deepEqual(await rangeOf((await list(join(root, name)))[0]), range, name);
  });

  it("may end half a second past their recording, and no more", async () => {
    const root = tree(
      ["a.wav", ramp(16000)],
      ["wav.scp", "a a.wav\nb b.wav"],
      ["segments", "u a 0.5 1.4\nv a 0.5 -1\nw a 0.5 1.6\nx a 1 1.2\ny b 0 1"],
    );
    const [u, v, w, x, y] = await list(root);
    for (const clipped of [u, v]) assert.deepEqual(await rangeOf(clipped), [8000, 16000]);
    for (const outside of [w, x])
      await assert.rejects(rangeOf(outside), {
        code: "AUDIO_TOO_SHORT",
        message: /a\.wav, from .* outside .* 1\.000 s/,
      });
    await assert.rejects(rangeOf(y), { code: "AUDIO_NOT_FOUND", message: /b\.wav/ });
  });

  it("take the channels that the manifest names", async () => {
    const constant = (...values) =>
      wavBytes(
        Float32Array.from({ length: 1600 * values.length }, (_, index) => values[index % values.length] / 32768),
        { channels: values.length },
      );
    const recording = { duration: 0.1, sources: [source([0, 1], "two.wav"), source([2], "one.wav")] };
    const cuts = [0, 1, 2, [0, 1], [1, 2], [0, 1, 2]].map((channel, id) => ({
      id,
      channel,
      start: 0,
      duration: 0.1,
      recording,
    }));
    const root = tree(
      ["two.wav", constant(10, 20)],
      ["one.wav", constant(60)],
      ["cuts.jsonl", jsonl(...cuts)],
      ["wav.scp", "a two.wav"],
      ["segments", "u a 0 0.1 1\nv a 0 0.1\nw a 0 0.1 2"],
    );
    const firstOf = async (utterance) => (await valuesOf(utterance))[0];
    assert.deepEqual(await Promise.all((await list(join(root, "cuts.jsonl"))).map(firstOf)), [10, 20, 60, 15, 40, 30]);
    const [u, v, w] = await list(root);
    assert.deepEqual([await firstOf(u), await firstOf(v)], [20, 15]);
    await assert.rejects(firstOf(w), /no channel 2/);
  });

  it("have each recording decoded once, though they alternate between more than memory holds", async () => {
    // Five recordings of 40 MB when decoded. Each command notes that it ran.
    const names = [..."abcde"];
    const root = tree(["long.wav", ramp(10_000_000)]);
    const segments = [0, 1, 2].flatMap((round) => names.map((name, index) => [name, 100 * round + index]));
    const folder = tree(
      ["wav.scp", names.map((name) => `${name} printf ${name} >> ran; cat long.wav |\n`).join("")],
      ["segments", segments.map(([name, start]) => `${name}${start} ${name} ${start} ${start + 0.01}\n`).join("")],
    );
    for (const utterance of await list(folder, { allowCommands: true, audioRoot: root })) {
      const values = await valuesOf(utterance);
      assert.deepEqual([values[0], values.length], [(utterance.start * 16000) % 32768, 160]);
    }
    assert.equal(readFileSync(join(root, "ran"), "utf8"), "abcde");
  });
});

describe("duration filters", () => {
  const marks = async (input, options) =>
    (await list(input, options)).map(({ dropped }) => (dropped ? "-" : "+")).join("");

  it("go by the header, at any rate, and leave unreadable audio to be reported", async () => {
    const root = tree(
      ["1.wav", ramp(7999, { sampleRate: 8000 })],
      ["2.wav", ramp(16000)],
      ["3.wav", ramp(16001, { sampleRate: 8000 })],
      ["4.wav", "not audio"],
    );
    assert.equal(await marks(root, { minDuration: 1, maxDuration: 2 }), "-+-+");
  });

  it("go by the stated duration without opening the audio", async () => {
    const root = tree(
      ["wav.scp", "a a.wav"],
      ["segments", "u a 1.3 3.3\nv a 0 1.9"],
      ["n.json", jsonl({ audio_filepath: "a.wav", duration: 1 })],
      ["k/wav.scp", "a a.wav"],
      ["k/utt2dur", "a 1.5"],
    );
    assert.equal(await marks([root, join(root, "n.json")], { minDuration: 2 }), "+--");
    assert.equal(await marks(join(root, "k"), { minDuration: 2 }), "-");
  });

  it("refuse bounds that make no range", () => {
    for (const options of [
      { minDuration: -1 },
      { maxDuration: "2" },
      { minDuration: Number.NaN },
      { minDuration: 2, maxDuration: 1 },
    ]) {
      assert.throws(() => list("x", options), { code: "INVALID_ARGUMENT" });
    }
  });
});
