import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import { idsOf, inFolder, jsonl, list, listFile, tree } from "../../support/corpus.js";
import { sharedData } from "../../support/files.js";
import { wavBytes } from "../../support/wav.js";

const outline = (utterances) => utterances.map(({ id, text, speaker, error }) => error?.message ?? [id, text, speaker]);
const recording = (id, source = `${id}.wav`) => ({
  id,
  sources: [{ type: "file", channels: [0], source }],
  duration: 9,
});

describe("the real samples", () => {
  const sample = (context, path, options) => list(sharedData(context, "formats", path), options);

  it("of folders have their sidecar transcripts", async function () {
    const clips = await sample(this, "common_voice");
    assert.deepEqual(
      clips.map(({ text }) => text !== undefined),
      [true, false, false, true],
    );
    assert.equal((await sample(this, "fleurs")).filter(({ text }) => text.length > 100).length, 3);
  });

  it("of LJ Speech are read from the folder or the file", async function () {
    for (const path of ["ljspeech", "ljspeech/metadata.csv"]) {
      const [first, second] = await sample(this, path);
      assert.deepEqual(
        [first.id, first.text, second.id],
        ["LJ001-0002", "in being comparatively modern.", "LJ001-0008"],
      );
      assert.ok(existsSync(second.source));
    }
  });

  it("of Kaldi and Lhotse agree, and their commands are refused", async function () {
    const labels = async (path, options) =>
      (await sample(this, path, options)).map(({ id, text, speaker }) => [id, text, speaker]);
    const kaldi = await labels("kaldi", { allowCommands: true });
    assert.equal(kaldi.length, 38);
    assert.deepEqual(kaldi[1], ["lbi-1272-141231-0000", "A MAN SAID TO THE UNIVERSE SIR I EXIST", "lbi-1272-141231"]);
    assert.deepEqual(await labels("lhotse/supervisions.jsonl.gz", { allowCommands: true }), kaldi);
    for (const path of ["kaldi/wav.scp", "lhotse/recordings.jsonl.gz", "lhotse"]) {
      assert.equal((await sample(this, path)).filter(({ error }) => /`allowCommands`/.test(error.message)).length, 38);
    }
  });

  it("of cuts find their audio above the manifest, or say why they have none", async function () {
    const [cut] = await sample(this, "lhotse/test/fixtures/ami/cuts.json");
    assert.deepEqual([cut.text, cut.speaker], ["I'M ABIGAIL CLAFLIN YOU CAN CALL ME ABBIE", undefined]);
    assert.equal((await readAudio(cut.source)).samples.length, 96000);
    for (const { error } of await sample(this, "lhotse/cuts.000000.jsonl.gz"))
      assert.match(error.message, /no recording.*Features/);
  });

  it("of NeMo are re-based by the audio root", async function () {
    for (const root of ["formats/nemo", "formats/nemo/an4/wav"]) {
      const [, row] = await sample(this, "nemo/an4/test_manifest.json", { audioRoot: sharedData(this, root) });
      assert.deepEqual([row.split, row.text], ["test", "erase c q q f seven"]);
      assert.equal((await readAudio(row.source)).samples.length, 65600);
    }
  });

  it("of Common Voice and GigaSpeech give their labels", async function () {
    const [clip] = await sample(this, "common_voice/common_voice.tsv");
    assert.deepEqual([clip.id, clip.speaker.length], ["common_voice_en_20005954", 128]);
    assert.match(clip.text, /^The applicants/);
    const [{ id, split, start, end, speaker }] = await sample(this, "gigaspeech/GigaSpeech.json");
    assert.deepEqual([id, split, start, end, speaker], ["POD0000000025_S0000103", "XL", 780.31, 783.13, undefined]);
  });

  it("of WeNet's tar give audio and text", async function () {
    const [first, second] = await sample(this, "webdataset");
    assert.equal(first.id, "test/resources/dataset/aishell-BAC009S0724W0121");
    assert.match(second.text, /^IT WAS THE FIRST GREAT SORROW/);
    assert.equal((await readAudio(second.source)).samples.length, (279404 - 44) / 2);
  });
});

describe("sidecar transcripts", () => {
  it("are read as one line, however they were saved, and are not counted as skipped", async () => {
    const utf16 = Buffer.from("\uFEFFé\r\ntwo\r\n", "utf16le");
    const root = tree(
      "a.wav",
      ["a.TXT", utf16],
      "a.1.wav",
      "b.flac",
      ["b.flac.txt", "b"],
      "c.wav",
      ["c.lab", "c\n"],
      "d.txt",
    );
    const skipped = [];
    const utterances = await list(root, { onSkipped: (path) => skipped.push(path) });
    assert.deepEqual(
      utterances.map(({ id, text }) => [id, text]),
      [
        ["a.1", undefined],
        ["a", "é two"],
        ["b", "b"],
        ["c", "c"],
      ],
    );
    assert.deepEqual(skipped, [join(root, "d.txt")]);
  });
});

describe("a table", () => {
  const clean = "path,text,speaker\né/a b.wav,one,x\nc.flac,two,y\n";
  const expected = [
    ["é/a b", "one", "x"],
    ["c", "two", "y"],
  ];

  it("reads the same however it was saved", async () => {
    for (const content of [
      ...["\t", ";", "|", " , "].map((separator) => clean.replaceAll(",", separator)),
      `\uFEFF${clean.replaceAll("\n", "\r\n")}`,
      Buffer.from(`\uFEFF${clean}`, "utf16le"),
      gzipSync(clean),
      `My corpus,,\n\n${clean.replaceAll("\n", "\n,,\n")}`,
      `sep=;\n${clean.replaceAll(",", ";")}path;text;speaker\n`,
      clean.replace("path,text,speaker", "File Name,Transcript,SPEAKER_ID"),
      clean.replace(/[^,\n]+/g, '"$&"').replaceAll(",", "\t"),
      clean.replace("é/", "é\\"),
    ]) {
      assert.deepEqual(outline(await listFile("list.txt", content)), expected);
    }
  });

  it("gives back any cells that were written with quotes", async () => {
    const cell = fc.string({ unit: fc.constantFrom("a", '"', ",", ";", "\n", " ", "é") }).map((text) => `<${text}>`);
    const property = fc.asyncProperty(
      fc.array(cell, { minLength: 1 }),
      fc.constantFrom(",", ";"),
      async (texts, separator) => {
        const rows = texts.map((text, index) => `${index}.wav${separator}"${text.replaceAll('"', '""')}"\n`);
        const utterances = await listFile("a.csv", `path${separator}text\n${rows.join("")}`);
        assert.deepEqual(
          utterances.map(({ text }) => text),
          texts,
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("takes the quotes in a TSV for text", async () => {
    const rows = await listFile("dev.tsv", 'path\tsentence\na.mp3\t"Open\nb.mp3\t"Both"\n');
    assert.deepEqual(
      rows.map(({ text, split }) => [text, split]),
      [
        ['"Open', "dev"],
        ['"Both"', "dev"],
      ],
    );
  });

  it("sets a malformed row aside, and goes on with the next line", async () => {
    const bad = {
      'a.wav,"open,,': /quote is opened/,
      "a.wav,one,two,3,4": /5 cells/,
      ",text,,": /path is empty/,
      "a.wav,x,0:01,2": /not numbers/,
      "a.wav,x,,1": /no start/,
      "a.wav,x,1,": /no end/,
      "a.wav,x,2,1": /not after/,
    };
    for (const [row, cause] of Object.entries(bad)) {
      const [first, second] = await listFile("a.csv", `path,text,start,end\n${row}\nb.wav,"b",,\n`);
      assert.match(first.error.message, /a\.csv, line 2: /);
      assert.match(first.error.message, cause);
      assert.deepEqual([second.id, second.text], ["b", "b"]);
    }
  });

  it("says what is missing where no column is known, or times are not in seconds", async () => {
    assert.match((await listFile("a.csv", "clip,words\na.wav,one\n"))[0].error.message, /named path/);
    assert.match((await listFile("a.csv", "ID,wav,start,stop\nu,a.wav,0,48000\n"))[0].error.message, /not seconds/);
  });

  it("may have one column, a split column, and decimal commas", async () => {
    assert.deepEqual(
      (await listFile("a.tsv", "path\na, b.wav\n")).map(({ id }) => id),
      ["a, b"],
    );
    const [row] = await listFile("a.csv", "path;start;end;split\na.wav;1;2;x\nb.wav;0,5;1,25;y\n", { split: "y" });
    assert.deepEqual([row.id, row.start, row.end], ["b_500-1250", 0.5, 1.25]);
  });
});

describe("the paths in a manifest", () => {
  it("are found from any working folder", async () => {
    const root = tree(
      "cv/clips/a.mp3",
      ["cv/test.tsv", "path\tsentence\nmissing.mp3\tx\na.mp3\tx\n"],
      "audio/b.wav",
      ["data/train/wav.scp", "b audio/b.wav\n"],
      ["lists/c.jsonl", jsonl({ audio_filepath: "../audio/b.wav" })],
    );
    const sources = async (path) => (await list(join(root, path))).map(({ source }) => resolve(source));
    for (const folder of [root, tree()]) {
      await inFolder(folder, async () => {
        assert.deepEqual(await sources("cv/test.tsv"), [
          join(root, "cv/clips/missing.mp3"),
          join(root, "cv/clips/a.mp3"),
        ]);
        for (const path of ["data/train", "lists/c.jsonl"])
          assert.deepEqual(await sources(path), [join(root, "audio/b.wav")]);
      });
    }
  });

  it("keep their longest end that the audio root has, and their ids", async () => {
    const audioRoot = tree("s1/a.wav", "s2/b.wav", "a.wav");
    const expected = ["s2/a.wav", "s1/a.wav"].map((path) => join(audioRoot, path));
    for (const content of [
      "path\n/old/s2/a.wav\n/old/s1/a.wav",
      "path\ns2/a.wav\ns1/a.wav",
      "/old\ns2/a.wav\t5\ns1/a.wav\t5",
      "path\nC:\\old\\s2\\a.wav\nC:\\old\\s1\\a.wav",
    ]) {
      const moved = await listFile("a.tsv", content, { audioRoot });
      assert.deepEqual(
        moved.map(({ source }) => source),
        expected,
      );
      assert.deepEqual(
        moved.map(({ id }) => id),
        (await listFile("a.tsv", content)).map(({ id }) => id),
      );
    }
    await assert.rejects(list(audioRoot, { audioRoot: "nowhere" }), { code: "NO_INPUT", message: /audio root/ });
  });
});

describe("a manifest's name", () => {
  it("gives its split where it shows one", async () => {
    const splits = {
      "an4_train_manifest.json": "train",
      "librispeech_cuts_dev-clean.jsonl.gz": "dev-clean",
      "train-clean-100.jsonl": "train-clean-100",
      "cuts_test.000003.jsonl": "test",
      "dev/data.list": "dev",
      "validated.json": "validated",
      "latest.json": "train",
    };
    for (const [name, split] of Object.entries(splits)) {
      assert.equal((await listFile(name, jsonl({ audio_filepath: "a.wav" })))[0].split, split, name);
    }
  });
});

describe("LJ Speech", () => {
  it("gives the text as it is spoken, with its quotes", async () => {
    const root = tree("wavs/x.wav", ["metadata.csv", 'x|"1|"one\ny|two\n\nnonsense\n']);
    const [x, y, bad] = outline(await list(root));
    assert.deepEqual([x[1], y[1]], ['"one', "two"]);
    assert.match(bad, /line 4: The row has 1 fields/);
  });
});

describe("a Kaldi folder", () => {
  it("joins its files by id, in any order", async () => {
    const root = tree(
      ["dev_10h/wav.scp", "r2 /x/two words.wav\r\nr1\t/x/1.wav\r\n"],
      ["dev_10h/segments", "a r1 0 1\nb r2 1 -1\nc r1 1 2\nd r3 0 1\ne r1 0\n"],
      ["dev_10h/text", "\uFEFFc C  c\nz Z\na A\n"],
      ["dev_10h/utt2spk", "b s\n"],
    );
    for (const input of ["dev_10h", "dev_10h/wav.scp", "dev_10h/segments"]) {
      const utterances = await list(join(root, input));
      const [a, b, c, d, e] = outline(utterances);
      assert.deepEqual(
        [a, b, c],
        [
          ["a", "A", undefined],
          ["b", undefined, "s"],
          ["c", "C  c", undefined],
        ],
      );
      assert.deepEqual([utterances[1].origin, utterances[1].split], ["/x/two words.wav", "dev_10h"]);
      assert.match(d, /segments, line 4: The recording "r3" is not in/);
      assert.match(e, /line 5: The line has 3 fields/);
    }
  });

  it("runs a command only if allowed, and only for its audio", async () => {
    const root = tree(["a.wav", wavBytes([0.5, 0.25])]);
    const scp = `a touch ${root}/ran; cat ${root}/a.wav |\nb (cat ${root}/a.wav; echo broke >&2; false) | cat |\n`;
    assert.match(
      (await listFile("list", scp, { minDuration: 1 }))[0].error.message,
      /line 1: .*not run.*`allowCommands`/,
    );
    const [a, b] = await listFile("list", scp, { allowCommands: true });
    assert.ok(!existsSync(join(root, "ran")));
    assert.deepEqual([...(await readAudio(a.source)).samples], [0.5, 0.25]);
    await assert.rejects(readAudio(b.source), { code: "AUDIO_UNREADABLE", message: /status 1 \(broke\)/ });
    const [slow] = await listFile("wav.scp", "a sleep 100 |\n", { allowCommands: true });
    await assert.rejects(readAudio(slow.source, { signal: AbortSignal.timeout(20) }), { code: "ABORTED" });
  });

  it("reads a WAV file inside an archive", async () => {
    const root = tree(
      ["wav.ark", Buffer.concat([Buffer.from("a "), wavBytes([0.5]), Buffer.from("b "), wavBytes([0.25])])],
      ["wav.scp", "a wav.ark:2\nb wav.ark:3\n"],
    );
    const [a, b] = await list(root);
    assert.deepEqual([...(await readAudio(a.source)).samples], [0.5]);
    await assert.rejects(readAudio(b.source), /No WAV file starts there/);
  });
});

describe("Lhotse's manifests", () => {
  const supervisions = jsonl(
    { id: "u", recording_id: "b", start: 1, duration: 2, text: "U" },
    { id: "v", recording_id: "x", start: 0, duration: 1 },
  );

  it("pair supervisions with recordings beside them, or with those given", async () => {
    const recordings = [recording("a"), recording("b")];
    const root = tree(
      ["x_recordings_dev.json", JSON.stringify(recordings, null, 2)],
      ["x_supervisions_dev.jsonl.gz", gzipSync(supervisions)],
      ["other/s.jsonl", supervisions],
    );
    await inFolder(root, async () => {
      for (const inputs of [
        ".",
        "x_supervisions_dev.jsonl.gz",
        ["x_recordings_dev.json", "x_supervisions_dev.jsonl.gz"],
        ["other/s.jsonl", "x_recordings_dev.json"],
      ]) {
        const [u, v, ...rest] = await list(inputs);
        assert.deepEqual([u.id, u.origin, u.start, u.end, u.text, rest], ["u", "b.wav", 1, 3, "U", []]);
        assert.match(v.error.message, /"x" is not in/);
      }
      assert.deepEqual(await idsOf("x_recordings_dev.json"), ["a", "b"]);
      assert.match((await list("other/s.jsonl"))[0].error.message, /Name their recordings/);
    });
  });

  it("set aside the cuts whose audio only Lhotse can make", async () => {
    const cut = { type: "MonoCut", start: 0, duration: 1, channel: 0, supervisions: [], recording: recording("a") };
    const cuts = [
      { type: "MixedCut" },
      { recording: { ...cut.recording, transforms: [{ name: "Speed" }] } },
      { recording: null },
      { channel: 1 },
      { recording: { sources: [{ type: "url", channels: [0] }] } },
    ];
    const messages = outline(
      await listFile("cuts.jsonl", jsonl(...cuts.map((change, id) => ({ ...cut, ...change, id })))),
    );
    for (const [index, cause] of [/MixedCut/, /transform Speed/, /no recording/, /channel 1/, /"url"/].entries())
      assert.match(messages[index], cause);
  });
});

describe("JSON manifests", () => {
  it("give the same rows as lines or as a list, wherever a read ends", async () => {
    const text = fc.string({ unit: fc.constantFrom(...'"\\,[]{}é😀 '), minLength: 1 });
    const property = fc.asyncProperty(
      fc.array(text, { minLength: 1 }),
      fc.nat(90),
      fc.constantFrom("utf8", "utf16le"),
      async (texts, short, encoding) => {
        const padding = "x".repeat((encoding === "utf8" ? 65536 : 32768) - 40 - short);
        const rows = [padding, ...texts].map((text, index) => ({ audio_filepath: `${index}.wav`, text }));
        for (const content of [jsonl(...rows), JSON.stringify(rows)]) {
          const utterances = await listFile("a.json", Buffer.from(`\uFEFF${content}`, encoding));
          assert.deepEqual(
            utterances.slice(1).map(({ text }) => text),
            texts,
          );
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("keep their whole rows and report the rest when cut short", async () => {
    const rows = Array.from({ length: 20_000 }, (_, index) => ({ audio_filepath: `${index}.wav` }));
    for (const whole of [Buffer.from(JSON.stringify(rows)), Buffer.from(jsonl(...rows)), gzipSync(jsonl(...rows))]) {
      const utterances = await listFile("a.json", whole.subarray(0, -100));
      assert.equal(utterances.pop().error.code, "MANIFEST_INVALID");
      assert.ok(utterances.length > 10_000 && utterances.every(({ id, error }, index) => id === `${index}` && !error));
    }
    assert.match(
      (await listFile("a.json", '[{"path": "a.wav"}]\n[{"path": "b.wav"}]')).at(-1).error.message,
      /More follows/,
    );
  });

  it("of another kind take one place", async () => {
    assert.match(
      outline(await listFile("a.json", '{\n "a": 1,\n "b": 2\n}')).join("\n"),
      /^[^\n]*not a manifest[^\n]*$/,
    );
  });
});

describe("GigaSpeech.json", () => {
  const segment = (sid, ...names) => ({ sid, begin_time: 0, end_time: 1, subsets: names.map((name) => `{${name}}`) });
  const content = JSON.stringify({
    dataset: "GigaSpeech",
    audios: [
      { path: "a.opus", segments: [segment("a", "S", "XL", "L"), segment("b", "XL")] },
      { path: "b.opus", segments: [segment("c", "DEV")] },
    ],
    more: 1,
  });
  const splits = async (split) =>
    (await listFile("G.json", content, { split })).map(({ id, split }) => `${id} ${split}`);

  it("has its subsets as splits, and each segment once", async () => {
    assert.deepEqual(await splits(), ["a XL", "b XL", "c DEV"]);
    assert.deepEqual(await splits(["s", "DEV"]), ["a s", "c DEV"]);
    assert.deepEqual(await splits(["S", "L"]), ["a L"]);
    await assert.rejects(splits("M"), /XL, L, S, DEV/);
  });
});

describe("a damaged manifest", () => {
  const cut = {
    id: "c",
    type: "MonoCut",
    start: 0,
    duration: 1,
    channel: [0],
    supervisions: [{ text: "t", start: 0 }],
    recording: recording("r"),
  };
  const files = {
    "a.csv": 'path,text,start,end,channel\na.wav,"x,y",0,1,0\nb.wav,z,,,\n',
    "a.json": jsonl({ audio_filepath: "a.wav", offset: 1, duration: 2, text: "t" }, { audio_filepath: "b.wav" }),
    "cuts.json": JSON.stringify([cut, cut]),
    "supervisions.jsonl": jsonl({ id: "s", recording_id: "r", start: 0, duration: 1, channel: 0 }),
    "recordings.jsonl": jsonl(recording("r")),
    "G.json": JSON.stringify({
      audios: [{ path: "a.wav", segments: [{ sid: "s", begin_time: 0, end_time: 1, subsets: ["{S}"] }] }],
    }),
    "metadata.csv": "LJ001-0001|a|b\nLJ001-0002|c|d\n",
    "wav.scp": "r a.wav\nq cat a.wav |\n",
    segments: "a r 0 1\nb q 1 2 0\n",
  };
  const junk = fc.constantFrom(
    "",
    '"',
    "\n",
    "\0",
    ",",
    "[",
    "]",
    "{",
    "}",
    "\\",
    " ",
    "|",
    "-1",
    "1e999",
    "null",
    "[]",
    "{}",
  );

  it("gives utterances or messages, and never another error", async () => {
    const edits = fc.array(fc.tuple(fc.nat(999), junk, fc.boolean()), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(fc.constantFrom(...Object.keys(files)), edits, async (name, changes) => {
      // Replacing a whole word mostly leaves JSON valid, and so reaches the readers.
      const words = files[name].match(/"[^"]*"|\w+|[\s\S]/g);
      for (const [at, text, replaces] of changes) words.splice(at % words.length, Number(replaces), text);
      const root = tree(...Object.entries({ ...files, [name]: words.join("") }));
      const utterances = await list(join(root, name.replace("recordings", "supervisions"))).catch((error) => {
        assert.equal(error.code, "NO_INPUT");
        return [];
      });
      for (const { id, start = 0, end = Number.MAX_VALUE, error } of utterances) {
        assert.ok(typeof id === "string" && id !== "" && start >= 0 && end > start && Number.isFinite(end));
        assert.equal(error?.name ?? "SpeechError", "SpeechError");
      }
    });
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.SPEECHTOK_FUZZ_RUNS ?? 300) });
  });
});

describe("a manifest's edge rows", () => {
  it("are reported under any --split, where a column names the splits", async () => {
    const rows = await listFile("all.csv", "path,split\na.wav,test\nb.wav,test,extra\n", { split: "test" });
    assert.deepEqual(
      rows.map(({ error }) => error?.code),
      [undefined, "MANIFEST_INVALID"],
    );
  });

  it("may hold Python's Infinity and NaN anywhere, and a list named audios", async () => {
    const row = (name) => `{"audio_filepath": "${name}.wav", "text": "NaN", "snr": [NaN, -Infinity], "audios": []}\n`;
    assert.deepEqual(outline(await listFile("m.jsonl", row("a") + row("b"))), [
      ["a", "NaN", undefined],
      ["b", "NaN", undefined],
    ]);
  });

  it("have the split of a gzipped fairseq manifest's name, and the same ids under an audio root", async () => {
    const folder = tree("x/a.wav", ["valid.tsv.gz", gzipSync("/gone\nx\\a.wav\t100\n")]);
    const [{ id, split }] = await list(join(folder, "valid.tsv.gz"), { audioRoot: folder });
    assert.deepEqual([id, split], ["x/a", "valid"]);
  });
});
