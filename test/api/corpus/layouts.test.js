import assert from "node:assert/strict";
import { join } from "node:path";
import { idsOf, jsonl, list, listAndHear, parquetBytes, pluck, tarOf, tree } from "../../support/corpus.js";

const labelsOf = async (root, options) => pluck(await list(root, options), "id", "split", "text", "speaker");

describe("a folder of a known corpus", () => {
  it("is an audiofolder, with a table of any format in each split's folder", async () => {
    const row = { file_name: "x/a.wav", transcription: "A", speaker_id: "s" };
    const root = tree(
      ...["train", "dev", "test"].map((split) => `${split}/x/a.wav`),
      ["train/metadata.csv", "file_name,transcription,speaker_id\n./x/a.wav,A,s\n"],
      ["dev/metadata.jsonl", jsonl(row)],
      ["test/metadata.parquet", parquetBytes([row])],
    );
    assert.deepEqual(await labelsOf(root), [
      ["dev/x/a", "validation", "A", "s"],
      ["test/x/a", "test", "A", "s"],
      ["train/x/a", "train", "A", "s"],
    ]);
    assert.deepEqual(await labelsOf(join(root, "test")), [["x/a", "test", "A", "s"]]);
  });

  it("is not known by folders that are named as splits alone, and says so", async () => {
    const { rows, warnings } = await listAndHear(tree("train/a.wav", "test/b.wav"));
    assert.deepEqual(pluck(rows, "split"), [["train"], ["train"]]);
    assert.match(warnings.join(), /test\/b\.wav counts as train/);
  });

  it("is like LJ Speech, with a word on how its columns are read unless they are two forms of a text", async () => {
    for (const [first, second, text, speaker, warned] of [
      ["Mary Ann|Say a word.", "Mary Ann|Say one more.", "Say a word.", "Mary Ann", 1],
      ["Say a word.|Mary Ann", "Say one more.|Mary Ann", "Say a word.", "Mary Ann", 1],
      ["yes|0", "no|1", "yes", "0", 1],
      ["Jo Li|Say a word, or two.", "Al Wu|Say one more of them.", "Say a word, or two.", undefined, 1],
      ["In 1984.|In nineteen eighty-four.", "Go on.|Go on.", "In nineteen eighty-four.", undefined, 0],
    ]) {
      const { rows, warnings } = await listAndHear(
        tree("wavs/a.wav", "wavs/b.wav", ["metadata.csv", `a|${first}\nb|${second}\n`]),
      );
      assert.deepEqual([rows[0].text, rows[0].speaker, warnings.length], [text, speaker, warned], first);
    }
  });

  it("is NeMo's tarred set, and says that the segments of a member need the manifest", async () => {
    const manifest = jsonl(
      ...["a.wav", "a-sub1.wav"].map((name, offset) => ({ audio_filepath: name, offset, duration: 1, text: name })),
    );
    const { warnings } = await listAndHear(
      tree(["audio_0.tar", tarOf(["a.wav"])], ["tarred_audio_manifest.json", manifest]),
    );
    assert.match(warnings.join(), /Several rows are about "a-sub1\.wav"/);
  });

  it("is Common Voice, where a clip is listed once, under the split that is asked for", async () => {
    const table = (...names) =>
      `client_id\tpath\tsentence\tage\n${names.map((name) => `p\t${name}.mp3\t"${name}\tten\n`).join("")}`;
    const root = tree(
      ...[..."abcd"].map((name) => `de/clips/${name}.mp3`),
      ["de/train.tsv", table("b")],
      ["de/test.tsv", table("a")],
      ["de/validated.tsv", table("c", "b", "a")],
    );
    const { rows, warnings, leftOut } = await listAndHear(root);
    assert.deepEqual(pluck(rows, "id", "split", "text"), [
      ["de/clips/a", "test", '"a'],
      ["de/clips/b", "train", '"b'],
      ["de/clips/c", "validated", '"c'],
      ["de/clips/d", "other", undefined],
    ]);
    assert.deepEqual([warnings.length, leftOut], [1, ["age"]]);
    assert.match(warnings[0], /has no row for .*d\.mp3/);
    assert.deepEqual(await idsOf(join(root, "de/clips"), { split: "validated" }), ["a", "b", "c"]);
    const shards = ["0/2", "1/2"].map((shard) => idsOf(root, { split: ["test", "train"], shard }));
    assert.deepEqual(await Promise.all(shards), [["de/clips/a"], ["de/clips/b"]]);
  });

  it("is MLS, LibriTTS, VCTK, TIMIT or M-AILABS", async () => {
    const cases = [
      ["dev/audio/7/9/7_9_000001.flac", ["dev/transcripts.txt", "7_9_000001\tSo.\n"], "dev", "7"],
      [
        "test-other/7/9/7_9_000001_000002.wav",
        ["test-other/7/9/7_9_000001_000002.normalized.txt", "So."],
        "test-other",
        "7",
      ],
      ["wav48/p225/p225_001.wav", ["txt/p225/p225_001.txt", "So.\n"], "train", "p225"],
      ["test/dr2/mabc0/sx12.wav", ["test/dr2/mabc0/sx12.txt", "0 46797 So.\n"], "test", "mabc0"],
      ["book/wavs/b_1.wav", ["book/metadata.csv", "b_1|S o|So.\n"], "train", undefined],
    ];
    for (const [audio, labels, split, speaker] of cases) {
      const root = tree(audio, labels);
      const { rows, warnings } = await listAndHear(root, { split });
      assert.deepEqual(
        [pluck(rows, "id", "text", "speaker"), warnings],
        [[[audio.replace(/\.\w+$/, ""), "So.", speaker]], []],
      );
    }
  });

  it("is Lhotse Shar or a NeMo tarred set, by its folder, its tar files or its manifests", async () => {
    const recording = { id: "r", sources: [{ type: "shar", channels: [0], source: "" }] };
    const cut = (id) => jsonl({ id, type: "MonoCut", recording, supervisions: [{ text: `said ${id}` }] });
    const row = (id, shard_id) => jsonl({ audio_filepath: `${id}.wav`, text: `said ${id}`, shard_id });
    const files = [..."ab"].flatMap((id, shard) => [
      [`shar/cuts.00000${shard}.jsonl`, cut(id)],
      [`shar/recording.00000${shard}.tar`, tarOf([`${id}.flac`, [`${id}.json`, JSON.stringify(recording)]])],
      [`shar/features.00000${shard}.tar`, tarOf([`${id}.llc`])],
      [`nemo/audio_${shard}.tar`, tarOf([`${id}.wav`])],
      [`nemo/sharded_manifests/manifest_${shard}.json`, row(id, shard)],
      [`old/audio_${shard}.tar`, tarOf([`${id}.wav`])],
    ]);
    const root = tree(...files, ["old/tarred_audio_manifest.json", row("a") + row("b")]);
    for (const input of [
      ...["shar", "shar/cuts.{000000..000001}.jsonl", "shar/recording.{000000..000001}.tar"],
      ...["nemo", "nemo/sharded_manifests/manifest__OP_0..1_CL_.json", "old", "old/tarred_audio_manifest.json"],
    ]) {
      const { rows, warnings } = await listAndHear(join(root, input));
      assert.deepEqual(
        [pluck(rows, "id", "text"), warnings],
        [
          [
            ["a", "said a"],
            ["b", "said b"],
          ],
          [],
        ],
        input,
      );
      assert.ok(
        rows.every(({ source }) => source.path.endsWith(".tar")),
        input,
      );
    }
  });

  it("says so if rows have no audio, or have times", async () => {
    const { warnings } = await listAndHear(
      tree("a.wav", ["metadata.csv", "file_name,text,start,end\na.wav,A,1,2\nb.wav,B,1,2\n"]),
    );
    assert.equal(warnings.length, 2);
    assert.match(warnings[0], /"start" and "end" look like times.*name .*metadata\.csv as the input/);
    assert.match(warnings[1], /For 1 row there is no audio/);
  });
});

describe("a folder of an unknown corpus", () => {
  it("says how to name what looks like its labels, and that works", async () => {
    const root = tree("wav/S1/u1.wav", ["transcript/all.txt", "u1 one, two\n"], "README.txt");
    const { warnings } = await listAndHear(root);
    assert.match(warnings.join("\n"), /^No audio in .* may be labels in \S+transcript\/all\.txt\. .*--columns[^\n]*$/);
    const named = await list(join(root, "transcript/all.txt"), { columns: "id,text", audioRoot: root });
    assert.deepEqual(pluck(named, "source", "text"), [[join(root, "wav/S1/u1.wav"), "one, two"]]);
  });

  it("keeps its splits where a file is only named like a table", async () => {
    const root = tree("test/clips/a.wav", ["test/train.tsv", "/data\na.wav\t5\n"], ["test/README.txt", "x"]);
    assert.deepEqual(await labelsOf(root), [["test/clips/a", "train", undefined, undefined]]);
    assert.deepEqual((await listAndHear(tree("a.wav", "LICENSE.txt", "cover.jpg"))).warnings, []);
  });
});
