import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import { idsOf, list, parquetBytes, rowsOf, tree } from "../../support/corpus.js";
import { fixtures, scratch } from "../../support/files.js";

const FIXTURES = fixtures("parquet");
const NAMES = readdirSync(FIXTURES).filter((name) => name.endsWith(".parquet"));
const fixture = (name) => readFileSync(join(FIXTURES, name));
const audioOf = (row) => Uint8Array.from({ length: 100 + row }, (_, index) => (row * 31 + index * index) % 17);
const fileOf = (bytes, name = "x.parquet") => join(tree([name, bytes]), name);
const outcomeOf = async ({ source, error }) => error?.code ?? source.load().catch(({ code }) => code);
const BYTES = Buffer.from("audio");

describe("Parquet files", () => {
  for (const name of NAMES) {
    it(`reads ${name}, in any order`, async () => {
      const utterances = await list(join(FIXTURES, name));
      const rows = Array.from({ length: 12 }, (_, row) => row);
      assert.deepEqual(
        utterances.map(({ id, speaker, text, statedDuration }) => [id, speaker, text, statedDuration]),
        // As numpy gives it: float(np.float32(783.12)) - float(np.float32(780.31)).
        rows.map((row) => [`s${row}`, `${row % 3}`, row === 2 ? undefined : `naïve ${row}`, 2.80999755859375]),
      );
      const order = [...rows, ...rows.toReversed(), 5, 11, 0];
      assert.deepEqual(
        await Promise.all(order.map((row) => outcomeOf(utterances[row]))),
        order.map((row) => (row === 7 ? "AUDIO_NOT_FOUND" : audioOf(row))),
      );
    });
  }

  it("reads pages of several megabytes, and reports their damage", async () => {
    const audio = Buffer.alloc(5 << 20, "speech");
    const bytes = parquetBytes([{ audio }], { codec: "SNAPPY", statistics: false });
    assert.ok(audio.equals(await outcomeOf((await list(fileOf(bytes)))[0])));
    bytes.fill(0xff, 1000, 1100);
    assert.equal(await outcomeOf((await list(fileOf(bytes)))[0]), "AUDIO_DAMAGED");
  });

  it("knows one by its content", async () => {
    assert.deepEqual(await idsOf(fileOf(parquetBytes(rowsOf("a", "b")), "0a1b2c")), ["a", "b"]);
  });

  it("finds ids, text and speakers under the names that datasets give them", async () => {
    const audio = { bytes: BYTES, path: "clips/p.wav" };
    const unnamed = { bytes: BYTES, path: null };
    const cases = [
      [{ file: "/x/f.flac", audio, text: "T", speaker_id: 84, id: "84-1-0" }, ["84-1-0", "T", "84"]],
      [{ segment_id: "S1", audio_id: "long", speaker: "N/A", audio }, ["S1", undefined, "N/A"]],
      [{ audio_id: "A1", raw_text: "R", normalized_text: "n", audio }, ["A1", "n", undefined]],
      [{ client_id: "c", path: "/y/z.mp3", audio, sentence: "S" }, ["clips/p", "S", "c"]],
      [{ id: 9, lang_group_id: 1, audio, transcription: "t" }, ["clips/p", "t", undefined]],
      [{ file_id: "44", segment_id: "0", audio }, ["44_0", undefined, undefined]],
      [{ file: "C:\\made\\here.wav", wav: BYTES, Transcript: "t" }, ["here", "t", undefined]],
      [{ audio: unnamed }, ["x_0", undefined, undefined]],
    ];
    for (const [row, expected] of cases) {
      const [{ id, text, speaker, source }] = await list(fileOf(parquetBytes([row])));
      assert.deepEqual([id, text, speaker], expected);
      assert.deepEqual(Buffer.from(await source.load()), BYTES);
    }
  });

  it("sets a repeated id aside, and numbers the rows with --ids path", async () => {
    const root = tree(["x.parquet", parquetBytes(rowsOf("a", "a"))]);
    assert.match((await list(root))[1].error.message, /x.parquet, row 1: .* already that of .*row 0. `ids` path/);
    assert.deepEqual(await idsOf(root, { ids: "path" }), ["x_0", "x_1"]);
  });

  it("follows rows that hold only a path, and does not list their files again", async () => {
    for (const cell of [(path) => ({ bytes: null, path }), (path) => path]) {
      const rows = ["near.wav", "clips/far.wav", "/nowhere/gone.wav"].map((path) => ({ audio: cell(path) }));
      const root = tree(["data/x.parquet", parquetBytes(rows)], "data/near.wav", "clips/far.wav");
      const utterances = await list(root);
      const paths = [join(root, "data/near.wav"), join(root, "clips/far.wav"), "/nowhere/gone.wav"];
      assert.deepEqual(await Promise.all(utterances.map(outcomeOf)), paths);
      await assert.rejects(readAudio(utterances[2].source), { code: "AUDIO_NOT_FOUND", message: /^\/nowhere/ });
    }
  });

  it("sets aside a file that it can't list, with the cause", async () => {
    const file = { bytes: BYTES, path: null };
    const cases = [
      [fixture("snappy.parquet").subarray(0, 2000), "AUDIO_DAMAGED", /no footer/],
      ["", "AUDIO_DAMAGED", /no footer/],
      ["version https://git-lfs.github.com/spec/v1\n", "AUDIO_UNREADABLE", /git lfs pull/],
      [parquetBytes([{ id: "a", text: "t" }]), "AUDIO_UNREADABLE", /None of the columns holds audio \(id, text\)/],
      [parquetBytes([{ audio: 1 }]), "AUDIO_UNREADABLE", /"audio" holds neither/],
      [parquetBytes([{ noisy: file, clean: file }]), "AUDIO_UNREADABLE", /several audio columns: noisy, clean/],
    ];
    for (const [bytes, code, message] of cases) {
      const [bad, good] = await list([fileOf(bytes), fileOf(parquetBytes(rowsOf("a")))]);
      assert.deepEqual([bad.id, bad.error.code, good.id], ["x", code, "a"]);
      assert.match(bad.error.message, message);
    }
  });

  it("loses only the rows of a damaged page, and lists without reading audio", async () => {
    const bytes = fixture("checksums.parquet");
    bytes[bytes.indexOf(audioOf(4)) + 50] ^= 1;
    bytes[bytes.indexOf("naïve 11")] ^= 1;
    const utterances = await list(fileOf(bytes));
    assert.deepEqual(
      utterances.map(({ error }) => error?.code),
      [...Array(9).fill(undefined), ...Array(3).fill("AUDIO_DAMAGED")],
    );
    const outcomes = await Promise.all(utterances.slice(2, 7).map(outcomeOf));
    assert.deepEqual(outcomes, [audioOf(2), "AUDIO_DAMAGED", "AUDIO_DAMAGED", "AUDIO_DAMAGED", audioOf(6)]);
  });

  it("blames the input, and nothing else, for any garbled bytes", async () => {
    const path = join(scratch(), "x.parquet");
    const garbling = fc.tuple(fc.constantFrom(...NAMES), fc.nat(), fc.uint8Array({ minLength: 1, maxLength: 8 }));
    const property = fc.asyncProperty(garbling, async ([name, at, noise]) => {
      const bytes = fixture(name);
      Buffer.from(noise).copy(bytes, at % bytes.length);
      writeFileSync(path, bytes);
      const utterances = await list(path);
      assert.ok([1, 12].includes(utterances.length));
      for (const outcome of await Promise.all(utterances.map(outcomeOf))) {
        if (typeof outcome === "string") assert.match(outcome, /^AUDIO_|^DUPLICATE_ID$|\//);
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 200 });
  });

  it("notices a file that was replaced after it was listed", async () => {
    const path = fileOf(parquetBytes(rowsOf("a")));
    const [{ source }] = await list(path);
    writeFileSync(path, parquetBytes(rowsOf("other")));
    await assert.rejects(source.load(), /has changed since it was listed/);
  });
});
