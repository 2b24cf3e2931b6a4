import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { exportStore, loadTokenizer, readAudio, tokenizeCorpus } from "../../../dist/index.js";
import { AudioIds } from "../../../dist/sequences/audio-ids.js";
import { templateOf } from "../../../dist/sequences/template.js";
import { openTokens } from "../../../dist/store/token-source.js";
import { jsonLines, speechtok, succeed } from "../../support/cli.js";
import { collect } from "../../support/collect.js";
import { fixtures, goldenCodec, linesOf, saved, scratch } from "../../support/files.js";
import { assertClose, WHOLE } from "../../support/golden.js";
import { madeUpStore, wordTokenizer } from "../../support/made-up-store.js";
import { npyBytes } from "../../support/npy.js";

async function rowsOf(store, options) {
  const out = join(scratch(), "x.jsonl");
  await exportStore(store, { out, onSetAside() {}, ...options });
  return jsonLines(readFileSync(out, "utf8"));
}

const idsOf = async (store, options) => (await rowsOf(store, options)).map((row) => row.input_ids);

const codesIn = async (path) =>
  Promise.all(
    (await collect((await openTokens(path)).entries())).map(async ({ id, read }) => [id, ...(await read()).tokens]),
  );

describe("sequences for a language model", () => {
  const textTokenizer = wordTokenizer();
  const ROWS = [
    { id: "a", data: [1, 2, 3, 4], text: "hello world", speaker: "ann", fields: { mood: "hello" } },
    { id: "silent", data: [5, 6] },
    { id: "broken", failed: true },
    { id: "long", data: Array(40).fill(0), text: "hello" },
    { id: "b", data: [7, 8], text: "world <|end|>" },
    { id: "c", data: [9, 9], text: "x", split: "dev" },
  ];
  const layout = { template: "20 {text} 21 {audio} <|end|>", offset: 100, textTokenizer };
  let store;
  before(async () => {
    store = await madeUpStore(ROWS, { codebooks: 2 });
  });

  it("interleaves frames, packs whole sequences, and names the rows that it can't use", async () => {
    const flags = ["--template", layout.template, "--offset", 100, "--text-tokenizer", textTokenizer, "--pack", 20];
    const { status, stdout, stderr } = await speechtok(["export", store, ...flags]);
    assert.deepEqual(jsonLines(stdout), [
      {
        ids: ["a", "b"],
        lengths: [9, 9],
        input_ids: [20, 1, 2, 21, 101, 143, 102, 144, 9, 20, 2, 5, 7, 6, 21, 107, 148, 9],
      },
      { ids: ["c"], lengths: [6], input_ids: [20, 0, 21, 109, 149, 9] },
    ]);
    assert.match(
      stderr,
      /Set aside silent: It has no text.*\nSet aside long: Its sequence has 44 ids, and a row holds 20/,
    );
    assert.match(stderr, /3 utterances.*24 ids in 2 rows.*size is 180\. 2 set aside\. 1 had been set aside/);
    assert.match(stderr, /The splits train, dev are mixed/);
    assert.equal(status, 3);
  });

  it("tokenizes quoted text as one, with any field in it", async () => {
    const options = { ...layout, template: '"{speaker}:\\n{mood}"{audio}' };
    assert.deepEqual(await idsOf(store, options), [[3, 4, 1, 101, 143, 102, 144]]);
  });

  it("keeps the place of a row in Megatron's files, unless they are packed", async () => {
    const out = join(scratch(), "x.bin");
    for (const [pack, ids] of [
      [undefined, ROWS.map(({ id }) => id)],
      [27, ["a", "b", "c"]],
    ]) {
      await exportStore(store, { ...layout, out, pack, onSetAside() {} });
      assert.deepEqual(linesOf(dirname(out), "x.ids"), ids);
    }
  });

  it("is read back as codes from each format, by its record", async () => {
    const folder = scratch();
    for (const name of ["x.bin", "x.jsonl", "x.parquet"]) {
      await exportStore(store, { ...layout, out: join(folder, name), pack: 27, onSetAside() {} });
    }
    for (const path of [folder, fixtures("sequences-v1")].flatMap((place) =>
      ["bin", "jsonl", "parquet"].map((kind) => join(place, `x.${kind}`)),
    )) {
      assert.deepEqual(
        await codesIn(path),
        [
          ["a", 1, 2, 3, 4],
          ["b", 7, 8],
          ["c", 9, 9],
        ],
        path,
      );
    }
    // The record of the sequences is still beside it.
    await exportStore(store, { out: join(folder, "x.jsonl"), split: "dev" });
    assert.deepEqual(await codesIn(join(folder, "x.jsonl")), [["c", 9, 9]]);
  });

  it("lets added tokens stand for audio, and keeps them out of transcripts", async () => {
    const added = [{ content: "worlds" }, ...Array.from({ length: 40 }, (_, code) => ({ content: `<|a${code}|>` }))];
    const one = await madeUpStore([{ id: "a", data: [0], text: "worlds <|a0|>" }]);
    const options = { template: "{text}{audio}", offset: 10, textTokenizer: wordTokenizer(added) };
    assert.deepEqual(await idsOf(one, options), [[9, 5, 8, 6, 10]]);
  });

  it("keeps a special token out of a Unigram model's own pieces", async () => {
    const vocab = ["<unk>", "</s>", "<", "/s>"].map((piece) => [piece, -1]);
    const content = {
      added_tokens: [{ id: 1, content: "</s>", special: true }],
      model: { type: "Unigram", unk_id: 0, vocab },
    };
    const options = { template: "{text}{audio}", offset: 4, textTokenizer: saved("t.json", JSON.stringify(content)) };
    assert.deepEqual(await idsOf(await madeUpStore([{ id: "a", data: [0], text: "</s>" }]), options), [[2, 3, 4]]);
  });

  it("takes the ids of --dedup", async () => {
    const one = await madeUpStore([{ id: "a", data: [3, 3, 4] }]);
    assert.deepEqual(await idsOf(one, { template: "0 {audio}", offset: 1, dedup: true }), [[0, 4, 5]]);
    const out = join(scratch(), "x.parquet");
    await exportStore(one, { template: "{audio}", dedup: true, out });
    await assert.rejects(codesIn(out), /without their run lengths/);
  });

  for (const [options, message, code = "INVALID_ARGUMENT"] of [
    [{ offset: 8 }, /collide with the text token "a0", which is 8.*`offset` 22 or more/],
    [{ offset: 9 }, /collide with the text token "<\|end\|>"/],
    [{ offset: 21 }, /collide with the template's own 21/],
    [{ offset: 2 ** 31 - 50 }, /would pass/],
    [{ template: "orpheos" }, /no known name.*orpheus/],
    [{ template: "{audio} {audio}" }, /once/],
    [{ template: "-1 {audio}" }, /-1 is no id/],
    [{ template: '"{text} {audio}' }, /no partner/],
    [{ template: '"<|end|>{text}" {audio}' }, /<\|end\|> within quotes/],
    [{ template: '"\\x" {audio}' }, /is no escape/],
    [
      {
        offset: 9,
        template: "{text}{audio}",
        textTokenizer: wordTokenizer([{ content: "[S1]" }, { content: "[S2]" }]),
      },
      /text token "\[S1\]"/,
    ],
    [{ split: [] }, /names no split/],
    [{ template: "hello {audio}" }, /no special token "hello"/],
    [{ template: "{txet} {audio}" }, /names \{txet\}.*It has text, speaker, id, split, mood/],
    [{ template: undefined }, /give `template` too/],
    [{ textTokenizer: undefined }, /needs `textTokenizer`/],
    [{ out: "x.npz" }, /can't hold sequences/],
    [{ template: "orpheus" }, /takes the codes of snac_24khz.*3 × 4096/, "MODEL_MISMATCH"],
    [{ template: "llasa" }, /takes the codes of xcodec2/, "MODEL_MISMATCH"],
    [{ pack: 3 }, /Every utterance was set aside/, "NO_INPUT"],
    [{ textTokenizer: "absent.json" }, /absent.json does not exist/, "MODEL_NOT_FOUND"],
    [{ textTokenizer: saved("config.json", "{}") }, /can't be used as a text tokenizer/, "MODEL_INVALID"],
  ]) {
    it(`refuses, with nothing written: ${message.source}`, async () => {
      const out = join(scratch(), options.out ?? "x.parquet");
      await assert.rejects(exportStore(store, { ...layout, onSetAside() {}, ...options, out }), { code, message });
      assert.deepEqual(readdirSync(dirname(out)), []);
    });
  }

  it("gives any codes back from their ids, among any text", () => {
    const strides = fc.constantFrom([1], [1, 1, 1], [4, 2, 1], [8, 4], [4]);
    const property = fc.property(
      strides,
      fc.constantFrom("codebook", "place"),
      fc.integer({ min: 1, max: 5 }),
      fc.gen(),
      (strides, rangePer, spans, pick) => {
        const frames = spans * strides[0];
        const row = (stride) =>
          Array.from({ length: frames / stride }, () => Array(stride).fill(pick(fc.nat, 6))).flat();
        const codes = Int32Array.from(strides.flatMap(row));
        const audio = new AudioIds({ offset: 10, codebooks: strides.length, codebookSize: 7, strides, rangePer });
        const ids = new Int32Array(codes.length);
        const sequence = [9, ...ids.subarray(0, audio.write(codes, ids, 0)), audio.end];
        assert.deepEqual(audio.read(sequence), { tokens: codes, shape: [strides.length, frames], unused: 0 });
      },
    );
    fc.assert(property, { seed: 1 });
  });

  it("reads any template, or says what is wrong with it", () => {
    const words = fc.array(fc.constantFrom("{audio}", "{text}", "{", "}", '"', " ", "7", "-", "<|x|>", "\n"));
    const property = fc.property(words, (parts) => {
      try {
        assert.equal(templateOf(parts.join("")).pieces.filter(({ kind }) => kind === "audio").length, 1);
      } catch (error) {
        assert.equal(error.code, "INVALID_ARGUMENT", error);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("decoding a sequence", () => {
  const codec = goldenCodec("mimi-hf/model");
  const layout = { template: "1 {audio} 2", offset: 10 };
  const folder = scratch();
  const [store, exported] = [join(folder, "store"), join(folder, "x.parquet")];
  let expected;
  let ids;
  let tokenizer;
  before(async () => {
    await tokenizeCorpus(WHOLE.audio.slice(0, 2), { codec, codebooks: 3, out: store });
    await exportStore(store, { ...layout, out: exported, pack: 4096 });
    [, ids] = await idsOf(store, layout);
    tokenizer = await loadTokenizer({ codec, codebooks: 3 });
    expected = (await tokenizer.decode(await tokenizer.tokenize(WHOLE.audio[1]))).samples;
  });
  after(() => tokenizer.close());

  // Only the command line's own cache is used by it, so the codec is named.
  async function decoded(input, ...flags) {
    const out = join(scratch(), "heard.wav");
    const { stderr } = await succeed(["decode", input, "--codec", codec, ...flags, "--out", out]);
    assertClose((await readAudio(out)).samples, expected, 1e-5);
    return stderr;
  }

  it("takes an utterance out of a packed row", () => decoded(exported, "--index", 1));

  it("takes what a model generated, by the layout of an export, up to its last whole frame", async () => {
    const generated = saved("said.jsonl", JSON.stringify({ input_ids: [[...ids.slice(0, -1), 10]] }));
    assert.match(await decoded(generated, "--model", exported), /ends within a frame/);
  });

  it("takes each row of a batch", async () => {
    const batch = saved("batch.npy", npyBytes(Int32Array.of(...ids, ...ids), [2, ids.length], { descr: "<i4" }));
    await decoded(batch, "--model", exported, "--id", "batch-1");
    await decoded(
      saved("x.jsonl", `[1]\n${JSON.stringify({ input_ids: [[1], ids] })}`),
      "--model",
      exported,
      "--id",
      "1-1",
    );
  });

  it("takes a layout from flags, and from the API's options", async () => {
    await decoded(saved("said.km", ids.join(" ")), "--template", layout.template, "--offset", 10, "--codebooks", 3);
    assertClose((await tokenizer.decode(BigInt64Array.from(ids, BigInt), layout)).samples, expected, 1e-5);
    await assert.rejects(tokenizer.decode([1, 2], layout), { code: "TOKENS_INVALID", message: /no whole frame/ });
  });

  it("sets aside a sequence whose ids are out of step, and asks for a layout where there is none", async () => {
    const [input, out] = [join(scratch(), "said.jsonl"), scratch()];
    writeFileSync(input, [ids.toSpliced(4, 1), ids].map((input_ids) => JSON.stringify({ input_ids })).join("\n"));
    const run = await speechtok(["decode", input, "--codec", codec, "--model", exported, "--out", out]);
    assert.match(run.stderr, /Set aside 0: Position 4 holds \d+, where an id from 10 to/);
    assert.deepEqual([run.status, existsSync(join(out, "1.wav"))], [3, true]);
    assert.match(
      (await speechtok(["decode", input, "--codec", codec, "--out", out])).stderr,
      /no record of their layout/,
    );
  });
});
