import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { digest, digests, expected, fixture, readQuantizer, refuses } from "../support/checkpoints.js";
import { golden, saved, sharedData } from "../support/files.js";

const REPCODEC = golden("data2vec-repcodec/repcodec.pkl");
const YAML = readFileSync(golden("data2vec-repcodec/repcodec.yaml"), "utf8");

describe("k-means files", () => {
  for (const name of [
    ...["", "-unaligned", "-zlib", "-gzip", "-array", "-fortran64"].map((form) => `joblib${form}.bin`),
    ...["2", "3", "4", "5", "4-fortran64", "5-fortran64"].map((form) => `pickle${form}.bin`),
    ...["v1", "v2", "v3", "fortran64"].map((form) => `${form}.npy`),
  ]) {
    it(`reads the centres of ${name}`, async () => {
      const path = fixture("kmeans", name);
      const { tensors, ...spec } = await readQuantizer(path);
      assert.deepEqual(spec, { family: "kmeans", settings: {}, path, width: 3, notes: undefined, warnings: [] });
      assert.deepEqual(await digests(tensors), { "codebook.0": expected.centres });
    });
  }

  it("reads what fairseq's learn_kmeans.py wrote", async () => {
    const { tensors } = await readQuantizer(golden("hubert-base-kmeans/km.bin"));
    assert.equal(await digest(tensors["codebook.0"]), expected.golden["km.bin"]);
  });

  // The digests are of what joblib.load and numpy.load give.
  for (const [name, values] of [
    ["kmeans/km_feat_layer_22", "128x1024:075d8cd8fa71"],
    ["kmeans/mhubert.km1000.layer11.pt", "1000x768:a5bb96dd0a89"],
    ["fairseq_hubert/sample.base.L9.npy", "596x768:c608b0086331"],
  ]) {
    it(`reads the released ${name}`, async function () {
      const { tensors } = await readQuantizer(sharedData(this, "upstream", name));
      assert.equal(await digest(tensors["codebook.0"]), values);
    });
  }

  for (const [name, code, cause] of [
    ["joblib-bz2.bin", "MODEL_UNSUPPORTED", "with bzip2"],
    ["joblib-xz.bin", "MODEL_UNSUPPORTED", "with xz"],
    ["joblib-lzma.bin", "MODEL_UNSUPPORTED", "with lzma"],
    ["birch.bin", "MODEL_UNSUPPORTED", "Birch"],
    ["big-endian.npy", "MODEL_UNSUPPORTED", ">f4"],
    ["integers.npy", "MODEL_UNSUPPORTED", "<i8"],
    ["unfitted.bin", "MODEL_INVALID", "no cluster_centers_"],
    ["vector.npy", "MODEL_INVALID", "shape [3]"],
    ["empty.npy", "MODEL_INVALID", "no values"],
  ]) {
    it(`refuses ${name}`, () => refuses(readQuantizer(fixture("kmeans", name)), code, name, cause));
  }

  it("refuses a RepCodec config", () =>
    refuses(
      readQuantizer(fixture("kmeans/v1.npy"), saved("c.yaml", YAML)),
      "MODEL_MISMATCH",
      "Leave --quantizer-config out",
    ));
});

describe("RepCodec checkpoints", () => {
  const withYaml = (text) => readQuantizer(REPCODEC, saved("config.yaml", text));

  it("transposes a square codebook", async () => {
    const { family, settings, tensors, warnings } = await withYaml(YAML);
    assert.deepEqual([family, settings, warnings], ["repcodec", { strides: [1, 1], dilations: [1, 1] }, []]);
    assert.equal(await digest(tensors["codebook.0"]), expected.golden["repcodec.pkl"]);
    assert.deepEqual(tensors["blocks.1.conv.bias"].shape, [48]);
  });

  it("reads model_params from a training config", async () => {
    const folder = golden("hubert-base-kmeans");
    const { tensors } = await readQuantizer(`${folder}/repcodec.pkl`, `${folder}/repcodec.yaml`);
    assert.deepEqual(tensors["codebook.0"].shape, [64, 48]);
  });

  it("maps every tensor of a model with other strides, dilations, kernels and widths", async () => {
    const { settings, tensors } = await readQuantizer(
      fixture("repcodec/strided.pkl"),
      fixture("repcodec/strided.yaml"),
    );
    assert.deepEqual(settings, { strides: [2, 1, 3], dilations: [1, 3, 2] });
    assert.deepEqual(await digests(tensors), expected.strided);
  });

  it("takes the released layout without a config, and warns unless the name is a release's", async () => {
    const [guessed, configured] = [await readQuantizer(REPCODEC), await withYaml(YAML)];
    assert.deepEqual({ ...guessed, warnings: [] }, configured);
    assert.match(guessed.warnings.join(), /dilations.*--quantizer-config/);
    assert.deepEqual((await readQuantizer(saved("data2vec_large_l18.pkl", readFileSync(REPCODEC)))).warnings, []);
  });

  it("counts codebooks and sizes from the tensors", async () => {
    const { tensors } = await readQuantizer(fixture("repcodec/two-codebooks.pkl"));
    const shapes = ["input.weight", "codebook.1", "codebook.2"].map((name) => tensors[name]?.shape);
    assert.deepEqual(shapes, [[4, 6, 3], [7, 5], undefined]);
  });

  it("asks for the config of any other layout", () =>
    refuses(readQuantizer(fixture("repcodec/strided.pkl")), "INVALID_ARGUMENT", "strided.pkl", "--quantizer-config"));

  it("reads YAML as PyYAML does, and as Windows saves it", async () => {
    const merged = `shared: &shared\n${YAML.replace("true", "yes").replace(/^/gm, "  ")}\nmodel_params:\n  <<: *shared\n`;
    for (const text of [merged, YAML.replaceAll("\n", "\r"), `\ufeff${YAML.replaceAll("\n", "\r\n")}`]) {
      assert.deepEqual(await withYaml(text), await withYaml(YAML));
    }
  });

  for (const [from, to, code, cause] of [
    ["codebook_size: 48", "codebook_size: 64", "MODEL_MISMATCH", "[48, 48] where [48, 64]"],
    ["codebook_num: 1", "codebook_num: 2", "MODEL_MISMATCH", "layers.1.embed"],
    ["enc_strides: [ 1, 1 ]", "enc_strides: [ 1, 2 ]", "MODEL_MISMATCH", "[48, 48, 4]"],
    ["enc_block_dilations: [ 1, 1 ]", "enc_block_dilations: [ 1 ]", "MODEL_MISMATCH", "res_units.1"],
    ["bias: true", "bias: false", "MODEL_MISMATCH", "conv.bias"],
    ["enc_block_dilations", "enc_dilations", "MODEL_INVALID", '"enc_dilations"'],
    ["enc_ratios: [ 1, 1 ]", "enc_ratios: [ 1 ]", "MODEL_INVALID", "unequal lengths"],
    ["code_dim: 48", "code_dim: [48", "MODEL_INVALID", "malformed YAML"],
    ["enc_kernel_size: 3", "enc_kernel_size: 4", "MODEL_UNSUPPORTED", "even enc_kernel_size"],
  ]) {
    it(`refuses ${to}`, () => refuses(withYaml(YAML.replace(from, to)), code, "config.yaml", cause));
  }

  it("refuses YAML that is missing, too long, too deep, or that multiplies itself by aliases", async () => {
    await refuses(readQuantizer(REPCODEC, "absent.yaml"), "MODEL_NOT_FOUND", "absent.yaml");
    await refuses(readQuantizer(REPCODEC, REPCODEC), "MODEL_INVALID", "limit", "bytes of YAML");
    for (const level of ["[", "{", "- ", "? "]) {
      await refuses(withYaml(level.repeat(20_000)), "MODEL_INVALID", "deeper than 64");
    }
    await refuses(withYaml(`${'{ "a": b, '.repeat(28)}${"}".repeat(28)}`), "MODEL_INVALID", "malformed YAML");
    const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
    await refuses(withYaml(`a0: &a0 [1]\n${levels.join("\n")}`), "MODEL_INVALID", /alias/i);
  });
});
