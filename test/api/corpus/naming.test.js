import assert from "node:assert/strict";
import { join } from "node:path";
import { readAudio } from "../../../dist/index.js";
import { jsonl, list, listAndHear, parquetBytes, pluck, tarOf, tree } from "../../support/corpus.js";
import { wavBytes } from "../../support/wav.js";

const WAV = wavBytes([0.5, 0.25]);
const samplesOf = async ({ source, error }) => error?.message ?? [...(await readAudio(source)).samples];

describe("the ways to name audio", () => {
  const archives = [
    ["deep/down/clip.wav", WAV],
    ["a.zip", Buffer.concat([Buffer.alloc(7), WAV, Buffer.alloc(3)])],
    [
      "a.tar",
      tarOf([
        ["x/other.wav", wavBytes([0])],
        ["x/in.wav", WAV],
      ]),
    ],
    ["a.ark", Buffer.concat([Buffer.from("u "), WAV, Buffer.from("v AUDIO"), Buffer.of(1, WAV.length), WAV])],
  ];
  const names = [
    "deep/down/clip.wav",
    "clip",
    `a.zip:7:${WAV.length}`,
    "a.tar:x/in.wav",
    "a.tar/x/in.wav",
    "a.ark:2",
    `a.ark:${WAV.length + 4}`,
  ];
  const manifests = {
    "m.csv": (name) => `id,path\nu,${name}\n`,
    "m.jsonl": (name) => jsonl({ id: "u", audio: name }),
    "m.list": (name) => `${name}|Hello there\n`,
    "wav.scp": (name) => `u ${name}\n`,
    "recordings.jsonl": (source) => jsonl({ id: "u", sources: [{ type: "file", channels: [0], source }] }),
    "m.parquet": (name) => parquetBytes([{ id: "u", audio: name }]),
  };

  for (const [manifest, save] of Object.entries(manifests)) {
    it(`all work in ${manifest}`, async () => {
      for (const name of names) {
        const [row] = await list(join(tree(...archives, [manifest, save(name)]), manifest));
        assert.deepEqual(await samplesOf(row), [0.5, 0.25], name);
      }
    });
  }

  it("include an array of samples, which needs its rate and its scale", async () => {
    const rows = [
      { audio: { array: [0.5, 0.25], sampling_rate: 8000 } },
      { audio: [0.5, 0.25], sr: 8000 },
      { audio: [0.5, 0.25] },
      { audio: [300, -2], sr: 8000 },
    ];
    const [nested, flat, ...bad] = await list(join(tree(["m.jsonl", jsonl(...rows)]), "m.jsonl"));
    for (const { source } of [nested, flat])
      assert.deepEqual(await source.load(), { samples: Float32Array.of(0.5, 0.25), sampleRate: 8000 });
    await assert.rejects(bad[0].source.load(), /line 3: The samples have no rate/);
    await assert.rejects(bad[1].source.load(), /line 4: .*whole numbers/);
  });

  it("say why an id or a member is not found, or is found twice", async () => {
    const root = tree(...archives, "one/b.wav", "two/b.flac", ["m.csv", "path\nb\nc\na.tar:y.wav\ntwo/b\n"]);
    const [twice, none, member, byPath] = pluck(await list(join(root, "m.csv")), "source");
    assert.match(twice, /both one\/b.wav and two\/b.flac.*`audioRoot`/);
    assert.match(none, /No audio file under .* is named "c"/);
    assert.match(member, /a\.tar:y\.wav: The tar file has no such member/);
    assert.deepEqual(byPath, [join(root, "two/b.flac")]);
  });

  it("warn once of two paths that the audio root sends to one file, and not of one path twice", async () => {
    const root = tree("root/1.wav", "root/2.wav");
    const warningsOf = async (...paths) => {
      const manifest = join(tree(["m.jsonl", jsonl(...paths.map((path, id) => ({ id, path })))]), "m.jsonl");
      return (await listAndHear(manifest, { audioRoot: join(root, "root") })).warnings.length;
    };
    assert.equal(await warningsOf("/a/1.wav", "/b/2.wav", "/a/1.wav"), 0);
    assert.equal(await warningsOf("/a/1.wav", "/b/1.wav", "/a/2.wav", "/b/2.wav"), 1);
  });
});
