import assert from "node:assert/strict";
import { join } from "node:path";
import fc from "fast-check";
import { openCorpus } from "../../../dist/index.js";
import { jsonl, list, listAndHear, listFile, parquetBytes, pluck, tarOf, tree } from "../../support/corpus.js";
import { wavBytes } from "../../support/wav.js";

const seconds = (count) => wavBytes(new Float32Array(16000 * count));
const hear = (name, content, options) =>
  listAndHear(join(tree([name, content], ["a.wav", seconds(3)], ["b.wav", seconds(1)]), name), options);
const rowsIn = async (...file) => (await hear(...file)).rows;
const csvOf = (...rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => `${cells}\n`).join("");

describe("the vocabulary of fields", () => {
  const labels = { "Text Normalized": "one", spk: "s", language: "en", dnsmos: 3.25 };
  const json = JSON.stringify(labels);

  it("is the same in tables, JSON, Parquet, sidecars and tar members", async () => {
    const root = tree(
      ["m.csv", csvOf({ path: "a.wav", ...labels })],
      ["m.jsonl", jsonl({ path: "a.wav", ...labels })],
      ["m.parquet", parquetBytes([{ audio: Buffer.from("a"), ...labels }])],
      ["m.tar", tarOf(["a.wav", ["a.json", json]])],
      "set/a.wav",
      ["set/a.json", json],
    );
    for (const input of ["m.csv", "m.jsonl", "m.parquet", "m.tar", "set"]) {
      const { rows, leftOut } = await listAndHear(join(root, input), { keep: "dnsmos" });
      assert.deepEqual(
        [pluck(rows, "text", "speaker", "fields"), leftOut],
        [[["one", "s", { dnsmos: 3.25 }]], ["language"]],
        input,
      );
      const named = await list(join(root, input), { columns: { text: "language", speaker: "" } });
      assert.deepEqual(pluck(named, "text", "speaker"), [["en", undefined]], input);
    }
  });

  it("keeps the digits of any integer id, and changes no text", async () => {
    const property = fc.asyncProperty(fc.bigInt(-(10n ** 25n), 10n ** 25n), async (id) => {
      const text = `said: ${id}, "${id}"`;
      const rows = await rowsIn(
        "m.json",
        `[{"id":${id},"path":"a.wav","text":${JSON.stringify(text)},"snr":0.12345678901234567}]`,
        { keep: "snr" },
      );
      assert.deepEqual(pluck(rows, "id", "text", "fields"), [
        [String(id), text, { snr: Number("0.12345678901234567") }],
      ]);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it("gives way to --columns, which names a column that is missing", async () => {
    const nested = jsonl({ clip: { where: "a.wav" }, meta: { said: "one" } });
    assert.deepEqual(
      pluck(await rowsIn("m.jsonl", nested, { columns: "audio=clip.where,text=meta.said" }), "id", "text"),
      [["a", "one"]],
    );
    assert.match(
      (await rowsIn("m.csv", "path,text\na.wav,x\n", { columns: "text=sayd" }))[0].error.message,
      /no column "sayd"/,
    );
    assert.match((await hear("m.jsonl", jsonl({ path: "a.wav" }), { columns: "text=sayd" })).warnings[0], /no "sayd"/);
    for (const columns of ["audio=a,text", "voice=a", "text,speaker", "audio=a,audio=b"]) {
      assert.throws(() => openCorpus("x", { columns }), { code: "INVALID_ARGUMENT" });
    }
  });
});

describe("the times of a row", () => {
  it("are read in the unit that their header or --columns states", async () => {
    for (const [header, cells, columns] of [
      ["Start Time (s),End Time (s)", "0.5,1.5"],
      ["start_ms,end_ms", "500,1500"],
      ["offset [ms],duration [ms]", "500,1000"],
      ["startSample,endSample", "8000,24000"],
      ["onset,offset", "0.5,1.5"],
      ["offset,end", "0.5,1.5"],
      ["start,end", "00:00:00.500,00:00:01.5"],
      ["start,stop", "0.5,1.5"],
      ["duration,start,stop", "1.0,8000,24000"],
      ["t0,t1", "500,1500", "start=t0:ms,end=t1:ms"],
      ["from_ms,to_ms,offset", "500,1500,7", "start=from_ms,end=to_ms"],
    ]) {
      const { rows, warnings } = await hear("m.csv", `path,${header}\na.wav,${cells}\n`, { columns });
      assert.deepEqual([pluck(rows, "id", "start", "end"), warnings], [[["a_500-1500", 0.5, 1.5]], []], header);
    }
    assert.match(
      (await rowsIn("m.csv", "path,start_frame,end_frame\na.wav,1,2\n"))[0].error.message,
      /frames.*--columns/,
    );
  });

  it("get one warning where they are not used, unless the user knows of them", async () => {
    const table = "path,seg_begin,seg_end,recorded_time\na.wav,0.5,1.5,2020-01-01\nb.wav,1,2,2020-01-01\n";
    assert.match(
      (await hear("m.csv", table)).warnings.join("\n"),
      /^[^\n]*"seg_begin" and "seg_end" look like times.*--columns[^\n]*$/,
    );
    for (const options of [{ keep: "seg_begin,seg_end" }, { columns: "start=" }]) {
      assert.deepEqual((await hear("m.csv", table, options)).warnings, []);
    }
    const shard = tarOf(["a.wav", ["a.json", '{"start": 1, "end": 2}']]);
    assert.match((await hear("m.tar", shard)).warnings[0], /"start" and "end" look like times/);
  });

  it("cut the files that NeMo's key or Parquet names, unless those are cut already", async () => {
    const saves = { "m.jsonl": jsonl, "m.parquet": (row) => parquetBytes([row]) };
    for (const [name, save] of Object.entries(saves)) {
      const long = await hear(name, save({ audio_filepath: "a.wav", start: 0.5, end: 1.5 }));
      assert.deepEqual([pluck(long.rows, "id", "start"), long.warnings], [[["a_500-1500", 0.5]], []]);
      assert.equal((await long.rows[0].source.load()).samples.length, 16000);
      const short = await hear(name, save({ audio_filepath: "b.wav", start: 60.5, end: 61.5 }));
      assert.deepEqual(pluck(short.rows, "id", "start"), [["b", undefined]]);
      assert.match(short.warnings[0], /cut already/);
    }
  });

  it("cut the audio inside a Parquet file only if --columns says so, and warn if it is longer than they say", async () => {
    const table = parquetBytes([{ id: "u", audio: seconds(3), begin_time: 0.5, end_time: 1.5 }]);
    const { rows, warnings } = await hear("m.parquet", table);
    await rows[0].source.load();
    assert.match(warnings[0], /"begin_time" and "end_time" look like times/);
    const [cut] = await rowsIn("m.parquet", table, { columns: "start=begin_time,end=end_time" });
    assert.equal((await cut.source.load()).samples.length, 16000);
  });
});

describe("a list without a header", () => {
  it("is read by the look of its rows, or as --columns says", async () => {
    for (const [row, columns] of [
      ["a.wav|7|Hello there"],
      ["a.wav|Hello there|7"],
      ["a.wav\t7\tEN\tHello there"],
      ['a.wav,7,"Hello there"'],
      ["7|x|a.wav|Hello there|y", "speaker,,audio,text"],
      ["a  7 Hello there", "id,speaker,text"],
      ["a|7|Hello there"],
    ]) {
      assert.deepEqual(
        pluck(await rowsIn("list.txt", `${row}\n`, { columns }), "id", "speaker", "text"),
        [["a", "7", "Hello there"]],
        row,
      );
    }
    assert.match((await rowsIn("list.txt", "a.wav|x y|z w|1|2\n"))[0].error.message, /--columns/);
  });
});

describe("quotes in a table", () => {
  const text = fc.string({ unit: fc.constantFrom("a", '"', " b") }).map((words) => `${words}.`.trim());

  it("never swallow a row, whatever a writer that quotes nothing wrote", async () => {
    const property = fc.asyncProperty(
      fc.array(text, { minLength: 2 }),
      fc.constantFrom(..."|\t,;"),
      async (texts, separator) => {
        const lines = texts.map((said, row) => `${row}.wav${separator}${said}\n`);
        const rows = await rowsIn("m.txt", `path${separator}text\n${lines.join("")}`);
        assert.equal(rows.length, texts.length);
        if ("|\t".includes(separator)) assert.deepEqual(pluck(rows, "text").flat(), texts);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 80 });
  });

  it("are taken off a TSV as Python's csv module wrote it", async () => {
    const cell = fc.string({ unit: fc.constantFrom("a", '"', "\t", "\na", " b") }).map((words) => `<${words}>`);
    const asPython = (said) => (/["\t\n]/.test(said) ? `"${said.replaceAll('"', '""')}"` : said);
    const isPlain = (said) => !/\n.*\t/s.test(said);
    const property = fc.asyncProperty(fc.array(cell.filter(isPlain), { minLength: 1 }), async (texts) => {
      const lines = texts.map((said, row) => `${row}.wav\t${asPython(said)}\r\n`);
      assert.deepEqual(pluck(await rowsIn("m.tsv", `path\ttext\r\n${lines.join("")}`), "text").flat(), texts);
    });
    await fc.assert(property, { seed: 3, numRuns: 80 });
  });
});

describe("another code page", () => {
  // In Shift JIS, the second bytes of these two characters are those of a backslash and a bar.
  const said = Buffer.from("955c837c", "hex");
  const around = (before, after) => Buffer.concat([Buffer.from(before), said, Buffer.from(after)]);

  it("is read by its label in every kind of text file, and is warned of without one", async () => {
    const root = tree(
      ["m.csv", around("path|text\na.wav|", "\n")],
      ["m.jsonl", around('{"path": "a.wav", "text": "', '"}\n')],
      ["m.json", around('[{"path": "a.wav", "text": "', '"}]')],
      ["kaldi/wav.scp", "a a.wav\n"],
      ["kaldi/text", around("a ", "\n")],
      "set/a.wav",
      ["set/a.txt", said],
    );
    for (const input of ["m.csv", "m.jsonl", "m.json", "kaldi", "set"]) {
      const named = await listAndHear(join(root, input), { encoding: "shift_jis" });
      assert.deepEqual([pluck(named.rows, "text"), named.warnings], [[["表ポ"]], []], input);
      assert.match((await listAndHear(join(root, input))).warnings.join(), /Windows-1252.*--encoding/, input);
    }
    assert.throws(() => openCorpus(root, { encoding: "klingon" }), { code: "INVALID_ARGUMENT" });
  });
});

describe("keep and where", () => {
  const table =
    "path;language;dnsmos;zip;ok;tokens\na.wav;en;3,5;007;True;1\nb.wav;de;NaN;10;False;2\ngone.wav;;2;x;;3\n";
  const keptBy = async (...where) =>
    (await rowsIn("m.csv", table, { where }))
      .filter((row) => !row.dropped)
      .map(({ id }) => id)
      .join();

  it("give a table's fields their types, and other names than a result's columns have", async () => {
    assert.deepEqual((await rowsIn("m.csv", table, { keep: "all" }))[0].fields, {
      corpus_tokens: 1,
      dnsmos: 3.5,
      duration: null,
      language: "en",
      ok: true,
      recording: "a",
      zip: "007",
    });
    assert.deepEqual((await rowsIn("m.csv", table, { keep: ["dnsmos,tokens", "text"] }))[1].fields, {
      corpus_tokens: 2,
      dnsmos: null,
      text: null,
    });
  });

  it("drop the rows that fail any condition", async () => {
    assert.equal(await keptBy("dnsmos>=3.5"), "a");
    assert.equal(await keptBy("dnsmos < 3.5"), "gone");
    assert.equal(await keptBy("language!=en"), "b,gone");
    assert.equal(await keptBy("language!=en", "language!="), "b");
    assert.equal(await keptBy("zip=007", "ok=true"), "a");
    assert.equal(await keptBy("duration>2", "id!=gone"), "a");
  });

  it("speak of a name that no row has, and of values that can't be compared", async () => {
    await assert.rejects(keptBy("dnsmoss>3"), {
      code: "INVALID_ARGUMENT",
      message: /dnsmoss.*The fields are language, dnsmos/,
    });
    assert.match((await hear("m.csv", table, { keep: "lang" })).warnings[0], /No row has the field lang/);
    assert.match((await hear("m.csv", table, { where: "language>3" })).warnings[0], /"en" as its language/);
    for (const where of ["dnsmos", "dnsmos=>3", "dnsmos>", "=3", "duration>long"]) {
      assert.throws(() => openCorpus("x", { where }), { code: "INVALID_ARGUMENT" }, where);
    }
  });

  it("reach the fields of Kaldi, Lhotse and GigaSpeech, and the recording of a segment", async () => {
    const recording = { id: "r", sources: [{ type: "file", channels: [0], source: "r.wav" }] };
    const supervision = { start: 0, duration: 1, language: "en", custom: { gender: "f" } };
    const segment = { sid: "u", begin_time: 0, end_time: 1, gender: "f" };
    const root = tree(
      ["k/wav.scp", "r r.wav\n"],
      ["k/segments", "u r 0 1\n"],
      ["k/utt2spk", "u s\n"],
      ["k/utt2lang", "u en\n"],
      ["k/spk2gender", "s f\n"],
      [
        "cuts.jsonl",
        jsonl({ id: "u", type: "MonoCut", start: 0, duration: 1, recording, supervisions: [supervision] }),
      ],
      ["G.json", JSON.stringify({ audios: [{ aid: "r", path: "r.wav", language: "en", segments: [segment] }] })],
    );
    for (const input of ["k", "cuts.jsonl", "G.json"]) {
      const { rows, leftOut } = await listAndHear(join(root, input), {
        keep: "gender,recording,end",
        where: "language=en",
      });
      assert.deepEqual(
        [pluck(rows, "fields", "dropped"), leftOut],
        [[[{ end: 1, gender: "f", recording: "r" }, undefined]], ["language"]],
        input,
      );
    }
  });

  it("set aside only the row whose field nests too deeply", async () => {
    const deep = `{"path": "a.wav", "x": ${"[".repeat(100_000)}${"]".repeat(100_000)}}\n`;
    const [bad, good] = await rowsIn("m.jsonl", deep + jsonl({ path: "b.wav", x: { y: [1] } }), { keep: "x" });
    assert.match(bad.error.message, /nests deeper than 64/);
    assert.deepEqual(good.fields, { x: { y: [1] } });
  });
});

describe("a list as toolkits and pandas write it", () => {
  it("has its split without the words of a VITS file list", async () => {
    const [{ split }] = await listFile("ljs_audio_text_val_filelist.txt.cleaned", "a.wav|Say a word.\n");
    assert.equal(split, "val");
  });

  it("has speaker 19 where it says 19.0, and is not filtered by two conditions in one", async () => {
    const kept = async (where) =>
      (await listFile("a.csv", "audio,speaker\na.wav,19.0\nb.wav,20.0\n", { where })).map(({ dropped }) => !dropped);
    assert.deepEqual(await kept("speaker=19"), [true, false]);
    for (const where of ["speaker=19,id=a", "speaker>3 and id!=a"])
      await assert.rejects(async () => kept(where), /several conditions/);
  });
});
