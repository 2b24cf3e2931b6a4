// Which audio a row is of, and what a run does to the rows of earlier ones.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { readAudio } from "../../../dist/index.js";
import { readStore, StoreSink } from "../../../dist/store/index.js";
import { PartWriter } from "../../../dist/store/part-writer.js";
import { Stamper } from "../../../dist/store/stamp.js";
import { BIN, jsonLines, speechtok, startNode, succeed } from "../../support/cli.js";
import { fixtures, saved, scratch } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { goldenRows, linkedCorpus, ONE_THREAD_MODEL, tokensInParts } from "../../support/store.js";
import { wavBytes } from "../../support/wav.js";

const SAMPLES = 30_000;
const newStore = () => join(scratch(), "store");
const tokenize = (inputs, out) => ["tokenize", inputs, ...ONE_THREAD_MODEL, ...(out ? ["--out", out] : [])].flat();
const exportOf = async (store) => jsonLines((await succeed(["export", store])).stdout);
const directly = async (input) => jsonLines((await succeed(tokenize(input))).stdout);

/** Writes a file with the size and time that all such files have. */
function writeAlike(path, samples) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, wavBytes(samples));
  utimesSync(path, 5, 5);
}

/** Two folders whose files differ only in a few samples of their middle. */
async function twins() {
  const root = scratch();
  const speech = (await readAudio(WHOLE.audio[0])).samples.slice(0, SAMPLES);
  writeAlike(join(root, "clean/0.wav"), speech);
  writeAlike(join(root, "noisy/0.wav"), speech.fill(0.9, 17_000, 17_400));
  return { root, clean: join(root, "clean"), noisy: join(root, "noisy") };
}

describe("a row's audio", () => {
  it("is told from another file of the same name, size and time", async () => {
    const { clean, noisy } = await twins();
    const store = newStore();
    await succeed(tokenize(clean, store));
    const { stderr } = await succeed(tokenize(noisy, store));
    assert.match(stderr, /replaced 1 utterance .* To keep both/);
    assert.notDeepEqual(await directly(noisy), await directly(clean));
    assert.deepEqual(await exportOf(store), await directly(noisy));
  });

  for (const [title, point] of Object.entries({
    "a manifest's row": (root, name) => {
      writeFileSync(join(root, "list.csv"), `id,audio\na,${name}/0.wav\n`);
      return join(root, "list.csv");
    },
    "a segment's recording": (root, name) => {
      writeFileSync(join(root, "list.csv"), `id,audio,start,end\na,${name}/0.wav,0.5,1.5\n`);
      return join(root, "list.csv");
    },
    "a link": (root, name) => {
      rmSync(join(root, "current"), { force: true });
      symlinkSync(name, join(root, "current"));
      return join(root, "current");
    },
    "a tar": (root, name) => {
      execFileSync("tar", ["-cf", "x.tar", "0.wav"], { cwd: join(root, name) });
      utimesSync(join(root, name, "x.tar"), 5, 5);
      return join(root, name, "x.tar");
    },
  })) {
    it(`is told from such a file when ${title} leads there`, async () => {
      const { root } = await twins();
      const store = newStore();
      for (const name of ["clean", "noisy"]) await succeed(tokenize(point(root, name), store));
      assert.deepEqual(await exportOf(store), await directly(point(root, "noisy")));
    });
  }

  it("is known again after a move or a copy, and then never read again", async () => {
    const { root, clean } = await twins();
    const store = newStore();
    await succeed(tokenize(clean, store));
    const [moved, copied] = [join(root, "moved"), join(root, "copied")];
    renameSync(clean, moved);
    cpSync(moved, copied, { recursive: true, preserveTimestamps: true });
    for (const corpus of [moved, copied]) {
      assert.match((await succeed(tokenize(corpus, store))).stderr, /Done: 0 utterances.* 1 already done/);
      // Only a run that read the file would notice this.
      writeAlike(join(corpus, "0.wav"), new Float32Array(SAMPLES));
      assert.match((await succeed(tokenize(corpus, store))).stderr, /Done: 0 utterances.* 1 already done/);
    }
  });

  it("is not read for a row of release 0.1.0, which still counts as done", async () => {
    const { clean } = await twins();
    const { path, ...description } = await readStore(fixtures("store-v1"));
    const store = newStore();
    await (await StoreSink.open(store, { ...description, warn: assert.fail })).commit();
    const utterance = { id: "0", split: "train", ordinal: 0, source: join(clean, "0.wav") };
    const part = await PartWriter.create(
      await readStore(store),
      "part-00000-of-00001-000000000001-0-000000000000.parquet",
    );
    await part.write({ ...utterance, data: Int32Array.of(7), stamp: new Stamper().stamp(utterance).stamp });
    await part.publish();
    assert.match((await succeed(tokenize(clean, store))).stderr, /1 already done/);
    assert.deepEqual(await exportOf(store), [{ id: "0", tokens: [7] }]);
    assert.ok(!existsSync(join(store, "_runs/audio")));
  });
});

describe("a run into a store", () => {
  it("warns that it leaves an earlier corpus out, as report does, with a command that keeps both", async () => {
    const [root, store] = [join(scratch(), "it's here"), newStore()];
    for (const [index, name] of ["en", "de"].entries()) cpSync(WHOLE.audio[index], join(root, name, `${name}0.flac`));
    assert.doesNotMatch((await succeed(tokenize(join(root, "en"), store))).stderr, /Warning/);
    const { stderr } = await succeed(tokenize(join(root, "de"), store));
    const [warning, command] = /1 utterance that its latest run did not list.*: speechtok (.*)/.exec(stderr);
    assert.ok((await succeed(["report", store])).stdout.includes(warning));
    const words = execFileSync("/bin/sh", ["-c", `printf '%s\\n' ${command}`], { encoding: "utf8" });
    assert.doesNotMatch((await succeed(words.trimEnd().split("\n"))).stderr, /Warning/);
    assert.deepEqual(
      (await exportOf(store)).map(({ tokens }) => tokens),
      (await goldenRows(2)).map(({ tokens }) => tokens),
    );
  });

  it("goes on when the reader of its stderr has gone", async () => {
    const [corpus, store] = [linkedCorpus(8), newStore()];
    writeFileSync(join(corpus, "00003.wav"), "no audio");
    writeFileSync(join(corpus, "00003a.wav"), "no audio");
    const { child } = startNode([BIN, ...tokenize(corpus, store)]);
    child.stderr.push(null);
    child.stderr.destroy();
    assert.deepEqual(await new Promise((resolve) => child.on("exit", (...ending) => resolve(ending))), [3, null]);
    assert.equal((await tokensInParts(store)).length, 8);
  });

  for (const name of ["x.km", "store", "{split}.npz"]) {
    it(`fails and writes no ${name} where no input exists`, async () => {
      const folder = scratch();
      const lost = saved("list.csv", "id,audio\na,a.wav\nb,b.wav\n");
      for (const input of ["mistyped/", "mistyped.tsv", lost]) {
        const { status, stderr } = await speechtok(tokenize(input, join(folder, name)));
        assert.equal(status, 1, stderr);
        assert.deepEqual(readdirSync(folder), []);
      }
    });
  }
});
