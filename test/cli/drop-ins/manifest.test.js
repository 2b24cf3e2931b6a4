import assert from "node:assert/strict";
import { existsSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pythonRandom } from "../../../dist/core/python-random.js";
import { countFrames } from "../../../dist/engine/audio.js";
import { edited, fixturePath, SPEECH_SAMPLES, samplesOf, speechFlac } from "../../support/audio.js";
import { flagsOf, speechtok, succeed } from "../../support/cli.js";
import { tree } from "../../support/corpus.js";
import { golden, linesOf, saved, scratch } from "../../support/files.js";
import { wavBytes } from "../../support/wav.js";

const silence = (samples, options) => wavBytes(new Float32Array(samples), options);

describe("speechtok manifest", () => {
  it("draws what Python's random.Random(seed).random() draws", () => {
    // Draws 0, 1, 312 and 1999 of CPython.
    for (const [seed, expected] of [
      [42n, [0.6394267984578837, 0.025010755222666936, 0.24952973922292443, 0.30176443514420326]],
      [0n, [0.8444218515250481, 0.7579544029403025, 0.5190037287013293, 0.35278860284662805]],
      [-7n, [0.32383276483316237, 0.15084917392450192, 0.16146605988087914, 0.034373654913951945]],
      [2n ** 32n, [0.11299430095636409, 0.41782886486292836, 0.5141503636199082, 0.9601366014566323]],
      [2n ** 70n + 5n, [0.46679953776226335, 0.4748702691919824, 0.9473514339977481, 0.4783862711988085]],
    ]) {
      const draws = Array.from({ length: 2000 }, pythonRandom(seed));
      assert.deepEqual([draws[0], draws[1], draws[312], draws[1999]], expected);
    }
  });

  it("counts frames as soundfile does", async () => {
    const counts = { "speech.mp3": 31680, "speech.ogg": 31680, "speech.opus": 31680, "stereo-44100.mp3": 87318 };
    for (const kind of ["aiff", "au", "caf", "rf64", "sph", "w64", "wav"]) counts[`short.${kind}`] = 1600;
    for (const [name, count] of Object.entries(counts)) assert.equal(await countFrames(fixturePath(name)), count, name);
    assert.equal(await countFrames(saved("a.wav", silence(0))), 0);
  });

  it("counts the true length where the header lacks it", async () => {
    const unknown = edited(speechFlac(), (bytes) => bytes.fill(0, 22, 26));
    assert.equal(await countFrames(saved("a.flac", unknown)), SPEECH_SAMPLES);
    assert.equal(await countFrames(saved("a.wav", silence(500, { dataSize: 0 }))), 500);
    const headerless = fixturePath("headerless-vbr.mp3");
    assert.equal(await countFrames(headerless), (await samplesOf(headerless)).length);
  });

  it("lists FLAC files in the working folder by default", async () => {
    const cwd = scratch();
    await succeed(["manifest", golden("audio")], { cwd });
    const root = realpathSync(golden("audio"));
    assert.deepEqual(linesOf(cwd, "train.tsv"), [
      root,
      "2414-128291-0000.flac\t46560",
      "4970-29095-0013.flac\t31680",
      "7176-88083-0012.flac\t80720",
      "8463-294825-0005.flac\t123200",
    ]);
    assert.deepEqual(linesOf(cwd, "valid.tsv"), [root]);
  });

  it("splits as Python does, and an unreadable file moves no other", async () => {
    const names = Array.from({ length: 40 }, (_, index) => `keep/${10 + index}.wav`);
    const root = tree(...names.map((name, index) => [name, silence(index + 1)]), ["drop/a.wav", silence(1)]);
    writeFileSync(join(root, names[2]), "not audio");
    const dest = join(scratch(), "new");
    const flags = flagsOf({ dest, ext: "wav", validPercent: 0.25, seed: 3, pathMustContain: "/keep/" });
    const { status, stderr } = await speechtok(["manifest", root, ...flags]);
    assert.equal(status, 3, stderr);
    assert.match(stderr, /keep\/12\.wav: This is not WAV/);
    // The draws of random.Random(3) that are not above 0.25.
    const valid = [0, 5, 6, 9, 15, 21, 25, 37, 38, 39];
    const train = [...names.keys()].filter((index) => index !== 2 && !valid.includes(index));
    const rowOf = (index) => `${names[index]}\t${index + 1}`;
    assert.deepEqual(linesOf(dest, "valid.tsv").slice(1), valid.map(rowOf));
    assert.deepEqual(linesOf(dest, "train.tsv").slice(1), train.map(rowOf));
  });

  it("matches names as a glob does, and resolves links", async () => {
    const files = ["in/é b.wav", "in/a.WAV", "in/.a.wav", "in/.git/a.wav", "in/tab\t.wav", "in/c.w64", "out/z.wav"];
    const folder = realpathSync(tree(...files.map((name) => [name, silence(8, { channels: 2, sampleRate: 8000 })])));
    symlinkSync("../out", join(folder, "in/link"));
    symlinkSync(".", join(folder, "in/loop"));
    symlinkSync("in", join(folder, "alias"));
    const run = await speechtok(["manifest", "alias", "--ext", "w[ab]?", "--valid-percent=0"], { cwd: folder });
    assert.equal(run.status, 3, run.stderr);
    assert.match(run.stderr, /tab\\t\.wav/);
    assert.deepEqual(linesOf(folder, "train.tsv"), [`${folder}/in`, "../out/z.wav\t4", "é b.wav\t4"]);
    assert.ok(!existsSync(join(folder, "valid.tsv")));
  });

  it("leaves an earlier manifest alone when it has nothing to list, or is misused", async () => {
    const cwd = tree(["train.tsv", "earlier\n"]);
    for (const [args, status, message] of [
      [["none"], 1, /none: .*does not exist/],
      [[golden("audio"), "--ext", "wav"], 1, /no \*\.wav file/],
      [[golden("audio"), "--valid-percent", "5"], 2, /from 0 to 1/],
      [[golden("audio"), "--dest", "train.tsv"], 1, /another --dest/],
    ]) {
      const run = await speechtok(["manifest", ...args], { cwd });
      assert.equal(run.status, status);
      assert.match(run.stderr, message);
    }
    assert.deepEqual([readdirSync(cwd), linesOf(cwd, "train.tsv")], [["train.tsv"], ["earlier"]]);
  });
});
