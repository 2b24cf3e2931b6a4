import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fetchHubFile, fetchHubModel, fetchHubQuantizer, isHubName } from "../../../dist/net/hub/models.js";
import { scratch } from "../../support/files.js";
import { COMMIT, entryOf, NAME, serveModel } from "../../support/hub.js";
import { sha256, useLoopback } from "../../support/server.js";

const CONFIGS = { "config.json": "{}", "preprocessor_config.json": '{"do_normalize": true}' };
const MODEL = { ...CONFIGS, "model.safetensors": "safe", "pytorch_model.bin": "pickled", "README.md": "words" };
const index = (...shards) => JSON.stringify({ weight_map: { ...shards } });

describe("the Hub", () => {
  const serve = useLoopback();
  let folder;
  beforeEach(() => {
    process.env.HF_HOME = scratch();
    folder = join(process.env.HF_HOME, "hub/models--lab--model");
  });

  const startHub = (files) => serveModel(serve, files);

  it("tells names from paths", () => {
    const names = ["facebook/wav2vec2-base-960h", "facebook/w2v-bert-2.0"];
    const paths = ["model", "./a/b", "../b", "/a/b", "a/b/c", "a/b/", "ckpt/hubert.pt", "a--b/c", "a/b..c", "a b/c"];
    assert.deepEqual([...names, ...paths].filter(isHubName), names);
  });

  it("fetches the configuration and the safetensors alone, in Python's layout", async () => {
    await startHub(MODEL);
    const snapshot = await fetchHubModel(NAME);
    assert.equal(snapshot, join(folder, "snapshots", COMMIT));
    assert.deepEqual(readdirSync(snapshot), ["config.json", "model.safetensors", "preprocessor_config.json"]);
    assert.equal(readlinkSync(join(snapshot, "model.safetensors")), `../../blobs/${sha256("safe")}`);
    assert.equal(readFileSync(join(folder, "refs/main"), "utf8"), COMMIT);
  });

  it("fetches a repository's one quantizer, and finds it again when the Hub is down", async () => {
    const hub = await startHub({ "README.md": "words", "km.npy": "codes" });
    const path = await fetchHubQuantizer(NAME);
    assert.equal(readFileSync(path, "utf8"), "codes");
    hub.answer = (response) => response.writeHead(503).end();
    assert.equal(await fetchHubQuantizer(NAME), path);
  });

  it("does not choose among several quantizers, even if only one is cached", async () => {
    await startHub({ "km100.npy": "few", "km500.npy": "many" });
    await fetchHubFile(NAME, "km100.npy");
    await assert.rejects(fetchHubQuantizer(NAME), /km100.npy, km500.npy.*hf:\/\/lab\/model\/FILE/);
  });

  for (const [title, files] of Object.entries({
    "a processor": { "config.json": "{}", "processor_config.json": "{}", "model.safetensors": "safe" },
    shards: {
      ...CONFIGS,
      "model.safetensors.index.json": index("1.bin", "2.bin", "1.bin"),
      "1.bin": "a",
      "2.bin": "b",
    },
    "pytorch_model.bin and no preprocessor": { "config.json": "{}", "pytorch_model.bin": "pickled" },
  })) {
    it(`fetches a model with ${title}, and then needs no network for its commit`, async () => {
      const hub = await startHub(files);
      const snapshot = await fetchHubModel(NAME, { revision: COMMIT });
      assert.deepEqual(readdirSync(snapshot), Object.keys(files).sort());
      hub.requests.length = 0;
      assert.equal(await fetchHubModel(NAME, { revision: COMMIT }), snapshot);
      assert.deepEqual(hub.requests, []);
    });
  }

  it("uses what Python has cached, offline, unless the preprocessor is unknown", async () => {
    const hub = await startHub({});
    process.env.HF_HUB_OFFLINE = "1";
    process.env.HF_HUB_CACHE = scratch();
    const root = join(process.env.HF_HUB_CACHE, "models--lab--model");
    const put = (path, text) => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    };
    put("refs/main", COMMIT);
    put(`snapshots/${COMMIT}/config.json`, "{}");
    put(`snapshots/${COMMIT}/pytorch_model.bin`, "pickled");
    await assert.rejects(fetchHubModel(NAME), { code: "MODEL_NOT_FOUND", message: /HF_HUB_OFFLINE/ });
    put(`.no_exist/${COMMIT}/preprocessor_config.json`, "");
    assert.equal(await fetchHubModel(NAME), join(root, "snapshots", COMMIT));
    assert.deepEqual(hub.requests, []);
  });

  it("follows a branch, fetching only what changed", async () => {
    const hub = await startHub(MODEL);
    await fetchHubModel(NAME);
    Object.assign(hub, { commit: "b".repeat(40), files: { ...MODEL, "config.json": '{"new": 1}' } });
    hub.requests.length = 0;
    assert.equal(basename(await fetchHubModel(NAME)), hub.commit);
    const fetched = hub.requests.filter(({ url }) => url.includes("/resolve/")).map(({ url }) => basename(url));
    assert.deepEqual(fetched, ["config.json"]);
  });

  it("falls back on the cache after one try at a silent Hub", async () => {
    const hub = await startHub(MODEL);
    const snapshot = await fetchHubModel(NAME);
    hub.answer = () => {};
    hub.requests.length = 0;
    assert.equal(await fetchHubModel(NAME), snapshot);
    assert.equal(hub.requests.length, 1);
  });

  it("fetches one file from a folder, with the token of HF_TOKEN or else of the token file", async () => {
    const hub = await startHub({ "k means/a.npy": "a", "b.npy": "b" });
    writeFileSync(join(process.env.HF_HOME, "token"), "from-file\n");
    assert.equal(readFileSync(await fetchHubFile(NAME, "b.npy"), "utf8"), "b");
    assert.equal(hub.requests.at(-1).authorization, "Bearer from-file");
    process.env.HF_TOKEN = "from-variable";
    assert.equal(readFileSync(await fetchHubFile(NAME, "k means/a.npy"), "utf8"), "a");
    assert.equal(hub.requests.at(-1).authorization, "Bearer from-variable");
  });

  for (const [status, message] of [
    [401, /gated or private.*set HF_TOKEN/],
    [403, /refuses access to lab\/model \(403\)/],
    [404, /has no lab\/model at revision main/],
  ]) {
    it(`explains a ${status}`, async () => {
      (await startHub({})).answer = (response) => response.writeHead(status).end();
      await assert.rejects(fetchHubModel(NAME), { code: "MODEL_NOT_FOUND", message });
    });
  }

  it("refuses a model without weights, and a small file that differs from its listing", async () => {
    const hub = await startHub({ ...CONFIGS, "vocab.json": "{}" });
    await assert.rejects(fetchHubModel(NAME), /has no model.safetensors or pytorch_model.bin/);
    hub.entryOf = ([path]) => entryOf([path, "other"]);
    await assert.rejects(fetchHubFile(NAME, "vocab.json"), /checksum/);
  });

  it("writes nowhere that a shard, a blob id or a commit from the server points", async () => {
    const outside = "../../../../escaped";
    const hub = await startHub({ ...CONFIGS, "model.safetensors.index.json": index(outside), "a.npy": "a" });
    await assert.rejects(fetchHubModel(NAME), { code: "MODEL_INVALID", message: /outside the model/ });
    hub.entryOf = ([path]) => ({ type: "file", path, oid: "../../../escaped" });
    await assert.rejects(fetchHubFile(NAME, "a.npy"), { code: "MODEL_NOT_FOUND" });
    hub.commit = "../../../escaped";
    await assert.rejects(fetchHubModel(NAME), /does not answer as the Hub does/);
    await assert.rejects(fetchHubFile(NAME, outside), { code: "INVALID_ARGUMENT" });
    assert.deepEqual(readdirSync(process.env.HF_HOME), ["hub"]);
  });
});
