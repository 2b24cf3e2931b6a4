import assert from "node:assert/strict";
import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { partsOf } from "../../../dist/recipes/preset.js";
import { addPresetFiles } from "../../../dist/recipes/preset-add.js";
import {
  DEFAULT_PRESET,
  findPreset,
  isPresetReady,
  listPresets,
  localPath,
  presetFiles,
} from "../../../dist/recipes/presets.js";
import { fixtures, golden, ROOT, scratch } from "../../support/files.js";
import { run } from "../../support/sandbox.js";
import { sendFile, sha256, useLoopback } from "../../support/server.js";

const ENCODER = golden("data2vec-repcodec/encoder.pt");
const REPCODEC = golden("data2vec-repcodec/repcodec.pkl");
const KMEANS = golden("hubert-base-kmeans/km.bin");

describe("models/presets.json", () => {
  it("pins every preset's recipe, sources and licences", () => {
    const weights = { family: z.string().min(1), licence: z.string().min(1) };
    const file = { file: z.string().regex(/^\w[\w.-]*$/), sha256: z.hash("sha256").nullable() };
    const https = z.url({ protocol: /^https$/ });
    const part = z.discriminatedUnion("source", [
      z.strictObject({
        source: z.literal("hub"),
        ...weights,
        name: z.string(),
        revision: z.hash("sha1").or(z.literal("main")),
      }),
      z.strictObject({
        source: z.literal("hub-file"),
        ...weights,
        ...file,
        name: z.string(),
        revision: z.string(),
        path: z.string(),
      }),
      z.strictObject({ source: z.literal("url"), ...weights, ...file, url: https, page: https.optional() }),
      z.strictObject({ source: z.literal("bundled"), ...weights, ...file }),
    ]);
    const preset = z.strictObject({
      name: z.string().regex(/^\w+$/),
      description: z.string(),
      layer: z.int().positive().or(z.literal("final")),
      normalize: z.boolean(),
      maxChunk: z.int().min(0),
      width: z.int().positive(),
      sampleRate: z.int().positive(),
      frameRate: z.number().positive(),
      codebookSize: z.int().positive(),
      strides: z.array(z.int().positive()).optional(),
      weightsRun: z.boolean(),
      keeps99: z.array(z.enum(["bf16", "fp16", "int16", "int8"])).optional(),
      encoder: part,
      stats: part.optional(),
      quantizer: part.optional(),
      codebooks: z.int().optional(),
    });
    const presets = z.array(preset).parse(listPresets());
    const unpinned = presets.filter((each) =>
      partsOf(each).some(({ part }) => part.source === "hub" && part.revision === "main"),
    );
    assert.deepEqual(
      unpinned.map(({ name }) => name),
      ["snac_32khz"],
    );
    assert.equal(new Set(presets.map(({ name }) => name)).size, presets.length);
    for (const { name, layer } of presets.filter(({ name }) => /_l\d/.test(name)))
      assert.match(name, RegExp(`_l${layer}(_|$)`));
    assert.deepEqual([findPreset("mooncast").maxChunk, findPreset("maskgct").maxChunk], [2048 * 320, 0]);
    for (const { quantizer, codebooks } of presets) assert.notEqual(!quantizer, !codebooks);
    assert.equal(findPreset(DEFAULT_PRESET).encoder.source, "hub");
  });

  it("means one file by one name, as the cache keeps them by name", () => {
    const parts = listPresets().flatMap((preset) => partsOf(preset).map(({ part }) => part));
    for (const part of parts.filter(({ file }) => file)) {
      const first = parts.find(({ file }) => file === part.file);
      assert.deepEqual(part, first);
    }
  });
});

describe("a preset's files", () => {
  const serve = useLoopback();
  let served;
  let server;
  let preset;
  beforeEach(async () => {
    process.env.SPEECHTOK_CACHE = scratch();
    served = { "/e.pt": ENCODER, "/q.pkl": REPCODEC };
    server = await serve((request, response) =>
      served[request.url]
        ? sendFile(request, response, readFileSync(served[request.url]))
        : response.writeHead(403).end(),
    );
    const part = (file, family, sha256) => ({ source: "url", file, family, sha256, url: `${server.url}/${file}` });
    preset = {
      name: "tiny",
      layer: 3,
      width: 48,
      sampleRate: 16000,
      encoder: part("e.pt", "wav2vec2", sha256(readFileSync(ENCODER))),
      quantizer: { ...part("q.pkl", "repcodec", null), page: "https://example.org/q" },
    };
  });
  const asked = () => server.requests.map(({ url }) => url);
  const copyAs = (source, name) => {
    const path = join(scratch(), name);
    copyFileSync(source, path);
    return path;
  };

  it("are fetched once, and the encoder alone if that is all that is wanted", async () => {
    assert.deepEqual(await presetFiles(preset, { only: "encoder" }), { encoder: localPath(preset.encoder) });
    assert.ok(!isPresetReady(preset));
    const { quantizer } = await presetFiles(preset);
    assert.ok(readFileSync(quantizer).equals(readFileSync(REPCODEC)));
    assert.ok(isPresetReady(preset));
    assert.deepEqual(asked(), ["/e.pt", "/q.pkl"]);
  });

  it("say where to get a small one that can't be fetched, before the large one is tried", async () => {
    delete served["/q.pkl"];
    const message = /403.*from https:\/\/example.org\/q .*speechtok models add tiny q.pkl$/s;
    await assert.rejects(presetFiles(preset), { code: "DOWNLOAD_FAILED", message });
    assert.deepEqual(asked(), ["/q.pkl"]);
  });

  it("are judged by content where no hash is known", async () => {
    served["/q.pkl"] = KMEANS;
    await assert.rejects(presetFiles(preset), /q.pkl is not the quantizer of tiny: it holds a kmeans model/);
    assert.deepEqual(readdirSync(join(process.env.SPEECHTOK_CACHE, "models")), []);
  });

  it("are never TorchScript, whether downloaded or added", async () => {
    served["/q.pkl"] = fixtures("checkpoints/repcodec.ts.pt");
    await assert.rejects(presetFiles(preset), /TorchScript program/);
    await assert.rejects(addPresetFiles(preset, [served["/q.pkl"]]), /TorchScript program/);
    assert.ok(!existsSync(localPath(preset.quantizer)));
  });

  it("can be added under any name and in any order, and then need no network", async () => {
    const added = await addPresetFiles(preset, [copyAs(REPCODEC, "a"), copyAs(ENCODER, "b")]);
    const roles = added.map(({ role, verified }) => `${role} ${verified}`);
    assert.deepEqual(roles, ["quantizer false", "encoder true"]);
    assert.ok(readFileSync((await presetFiles(preset)).encoder).equals(readFileSync(ENCODER)));
    assert.deepEqual(asked(), []);
  });

  it("are told apart by content when neither has a hash", async () => {
    preset.encoder.sha256 = null;
    const roles = (await addPresetFiles(preset, [REPCODEC, ENCODER])).map(({ role }) => role);
    assert.deepEqual(roles, ["quantizer", "encoder"]);
  });

  it("are all refused if one has a wrong hash", async () => {
    const impostor = copyAs(golden("hubert-large/encoder.pt"), "e.pt");
    await assert.rejects(addPresetFiles(preset, [REPCODEC, impostor]), { code: "MODEL_MISMATCH", message: /SHA-256/ });
    assert.ok(!existsSync(localPath(preset.quantizer)));
  });

  it("are refused when of another width, named for another preset, given twice or absent", async () => {
    await assert.rejects(addPresetFiles(findPreset("data2vec_base_l6"), [REPCODEC]), /width is 48, not 768/);
    await assert.rejects(addPresetFiles(preset, [copyAs(REPCODEC, "hubert_large_l18.pkl")]), /to hubert_large_l18/);
    await assert.rejects(addPresetFiles(preset, [REPCODEC, REPCODEC]), /Both .* would be the quantizer/);
    await assert.rejects(addPresetFiles(preset, [join(scratch(), "gone.pt")]), { code: "MODEL_NOT_FOUND" });
  });
});

describe("speechtok models", () => {
  const models = (...args) => run(ROOT, ["models", ...args], { SPEECHTOK_CACHE: scratch(), HF_HUB_CACHE: scratch() });

  it("lists the presets with licence and readiness", async () => {
    assert.match((await models()).stdout, /^data2vec_large_l18 +no +18 +MIT \+ CC-BY-NC-4.0 /m);
    const listed = JSON.parse((await models("--json")).stdout);
    const defaults = listed.filter((preset) => preset.default).map(({ name, ready }) => [name, ready]);
    assert.deepEqual(defaults, [[DEFAULT_PRESET, false]]);
  });

  it("shows the bitrates that the codecs' authors state", async () => {
    const { stdout } = await models();
    assert.match(stdout, /^encodec_24khz .* 24 kHz +75\/s +8 x 1024 +6000 bit\/s +no /m);
    assert.match(stdout, /^snac_24khz .* 3 x 4096 +984 bit\/s +no /m);
    assert.match(stdout, /^mimi .* 12.5\/s +32 x 2048 +4400 bit\/s +yes /m);
  });

  it("takes an unknown preset for wrong usage, and names the known ones", async () => {
    const { status, stderr } = await models("pull", "hubert");
    assert.equal(status, 2);
    assert.match(stderr, /no preset "hubert".*hubert_base_l9/);
  });
});
