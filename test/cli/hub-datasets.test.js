import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { countCorpus } from "../../dist/corpus/index.js";
import { speechtok, succeed } from "../support/cli.js";
import { idsOf, list, parquetBytes, rowsOf } from "../support/corpus.js";
import { scratch } from "../support/files.js";
import { MODEL, WHOLE } from "../support/golden.js";
import { entryOf, sendPart } from "../support/hub.js";
import { sendFile, sendJson, sha256, useLoopback } from "../support/server.js";

const NAME = "openslr/librispeech_asr";
const INPUT = `hf://datasets/${NAME}`;
const COMMIT = "c".repeat(40);
const AUDIO_BYTES = 50_000;
const CARD = `---
configs:
- config_name: clean
  data_files:
  - { split: test, path: "clean/test/*.parquet" }
- config_name: all
  default: true
  data_files:
  - { split: test.clean, path: "all/test.clean/*.parquet" }
  - { split: train.clean.100, path: "all/train.clean.100/*.parquet" }
---`;
const [TEST, TRAIN_0, TRAIN_1] = ["test.clean/0000", "train.clean.100/0000", "train.clean.100/0001"].map(
  (name) => `all/${name}.parquet`,
);

function librispeech(audio = () => randomBytes(AUDIO_BYTES)) {
  const file = (ids) =>
    parquetBytes(
      [...ids].map((id) => ({ audio: { bytes: audio(), path: `${id}.flac` }, id })),
      { rowGroupSize: 2 },
    );
  return {
    "README.md": Buffer.from(CARD),
    [TRAIN_1]: file("wxyz"),
    [TRAIN_0]: file("dcba"),
    [TEST]: file("ts"),
    "clean/test/0000.parquet": file("ts"),
  };
}

async function loadAll(options) {
  const audio = [];
  for (const { source } of await list(INPUT, options)) audio.push(await source.load());
  return audio;
}

describe("datasets on the Hub", () => {
  const serve = useLoopback();
  let folder;
  beforeEach(() => {
    process.env.HF_HOME = scratch();
    folder = join(process.env.HF_HOME, "hub/datasets--openslr--librispeech_asr");
  });

  /** Lists two entries to a page, and redirects to a second server for files. `intercept` may answer in its place. */
  async function startHub(files = librispeech()) {
    const hub = { files, entryOf, whole: [], partBytes: 0 };
    hub.storage = await serve((request, response) => {
      const file = decodeURIComponent(request.url.slice(1));
      const sent = hub.ignoresRanges ? 0 : sendPart(request, response, files[file]);
      hub.partBytes += sent;
      if (sent > 0) return;
      if (file.endsWith(".parquet")) hub.whole.push(file);
      if (hub.sendWhole?.(request, response, file)) return;
      return hub.ignoresRanges ? response.end(files[file]) : sendFile(request, response, files[file]);
    });
    const server = await serve((request, response) => {
      if (hub.intercept?.(request, response)) return;
      const { pathname, searchParams } = new URL(request.url, server.url);
      if (pathname.startsWith(`/api/datasets/${NAME}/revision/`)) return sendJson(response, { id: NAME, sha: COMMIT });
      if (pathname === `/api/datasets/${NAME}/tree/${COMMIT}` && searchParams.get("recursive") === "true") {
        const entries = [{ type: "directory", path: "all", size: 0 }, ...Object.entries(files).map(hub.entryOf)];
        const from = Number(searchParams.get("cursor"));
        const link = `<${server.url}${pathname}?recursive=true&cursor=${from + 2}>; rel="next"`;
        return sendJson(response, entries.slice(from, from + 2), from + 2 < entries.length ? { link } : {});
      }
      const [, file] = pathname.split(`/datasets/${NAME}/resolve/${COMMIT}/`);
      if (!file) return response.writeHead(404, { "x-error-code": "RepoNotFound" }).end();
      response.writeHead(302, { location: `${hub.storage.url}/${file}` }).end();
    });
    process.env.HF_ENDPOINT = server.url;
    return Object.assign(hub, server);
  }

  it("lists and counts the default config over several pages, without fetching audio", async () => {
    const hub = await startHub();
    assert.equal(await countCorpus([INPUT], {}), 10);
    const utterances = await list(INPUT);
    assert.equal(utterances.map(({ id }) => id).join(""), "tsdcbawxyz");
    assert.deepEqual([...new Set(utterances.map(({ split }) => split))], ["test.clean", "train.clean.100"]);
    assert.deepEqual(hub.whole, []);
    assert.ok(hub.partBytes < AUDIO_BYTES / 4, `${hub.partBytes} bytes`);

    const before = hub.storage.requests.length;
    await list(INPUT);
    assert.equal(hub.storage.requests.length, before);
  });

  it("takes a config, a revision or files from the address", async () => {
    const hub = await startHub();
    assert.deepEqual(
      (await list(`${INPUT}/clean/`)).map(({ split }) => split),
      ["test", "test"],
    );
    assert.deepEqual(await idsOf(INPUT, { config: "clean" }), ["t", "s"]);
    assert.deepEqual(await idsOf(`${INPUT}@~parquet/all/*/0001.parquet`), [..."wxyz"]);
    assert.ok(hub.requests.some(({ url }) => url.endsWith("/revision/refs%2Fconvert%2Fparquet")));
    await assert.rejects(list(`${INPUT}/dirty`), { code: "NO_INPUT", message: /configs found: clean, all/ });
    await assert.rejects(list("hf://datasets/no/such"), { code: "NO_INPUT", message: /has no no\/such/ });
    for (const input of ["hf://lab/model", "hf://datasets/lone", `${INPUT}@..`]) {
      await assert.rejects(list(input), { code: "INVALID_ARGUMENT" });
    }
  });

  it("asks for a config where there is no default, and says when there is no Parquet", async () => {
    await startHub({ "en/train.parquet": parquetBytes(rowsOf("a")), "fr/train.parquet": parquetBytes(rowsOf("b")) });
    await assert.rejects(
      list(INPUT),
      /no default: en, fr. Name one, as in hf:\/\/datasets\/openslr\/librispeech_asr\/en\./,
    );
    await startHub({ "audio.tar": Buffer.from("tar") });
    await assert.rejects(list(INPUT, { downloadTo: scratch() }), /no Parquet file.*@~parquet/);
  });

  for (const [options, whole, untouched] of [
    [{ split: "test.clean" }, [TEST], [TRAIN_0, TRAIN_1]],
    [{ split: "train.clean.100", limit: 4 }, [TRAIN_0], [TEST, TRAIN_1]],
    [{ split: "train.clean.100", shard: "1/2" }, [TRAIN_1], [TEST, TRAIN_0]],
  ]) {
    it(`downloads only what ${JSON.stringify(options)} needs`, async () => {
      const hub = await startHub();
      await loadAll(options);
      assert.deepEqual(hub.whole, whole);
      assert.ok(hub.requests.every(({ url }) => !untouched.some((file) => url.endsWith(file))));
    });
  }

  it("keeps files in Python's layout, and then needs no network", async () => {
    const hub = await startHub();
    const options = { split: "train.clean.100", shard: "1/2" };
    const audio = await loadAll(options);
    const link = readlinkSync(join(folder, "snapshots", COMMIT, TRAIN_1));
    assert.equal(link, `../../../../blobs/${sha256(hub.files[TRAIN_1])}`);
    assert.equal(readFileSync(join(folder, "refs/main"), "utf8"), COMMIT);

    hub.intercept = (_, response) => response.writeHead(503).end();
    assert.deepEqual(await loadAll(options), audio);
    process.env.HF_HUB_OFFLINE = "1";
    const requests = hub.requests.length;
    assert.deepEqual(await loadAll(options), audio);
    await assert.rejects(loadAll({ split: "test.clean" }), {
      code: "NO_INPUT",
      message: /0000.parquet.*HF_HUB_OFFLINE/,
    });
    await assert.rejects(loadAll({ downloadTo: scratch() }), /list of files.*HF_HUB_OFFLINE/);
    assert.equal(hub.requests.length, requests);
  });

  it("uses the cache folder that it is given, and does not blame the audio if that is unusable", async () => {
    await startHub();
    const downloadTo = scratch();
    await loadAll({ downloadTo, limit: 1 });
    assert.ok(existsSync(join(downloadTo, "datasets--openslr--librispeech_asr/snapshots", COMMIT, TEST)));
    assert.ok(!existsSync(folder));
    writeFileSync(join(downloadTo, "file"), "");
    await assert.rejects(list(INPUT, { downloadTo: join(downloadTo, "file") }), { code: "DOWNLOAD_FAILED" });
  });

  it("explains a gate, and shows the token to the Hub alone", async () => {
    const hub = await startHub();
    hub.intercept = ({ url, headers: { authorization } }, response) =>
      url.endsWith(".parquet") &&
      authorization !== "Bearer granted" &&
      response.writeHead(authorization ? 403 : 401, { "x-error-code": "GatedRepo" }).end();
    const page = `dataset is gated or private, ask for access at ${hub.url}/datasets/${NAME}`;
    hub.entryOf = (file) => ({ ...entryOf(file), lfs: { oid: "*".repeat(64) } });
    await assert.rejects(list(INPUT), { code: "NO_INPUT", message: new RegExp(`${page} and set HF_TOKEN`) });
    hub.entryOf = entryOf;
    await assert.rejects(list(INPUT), { code: "NO_INPUT", message: /\(401\).*set HF_TOKEN/ });
    process.env.HF_TOKEN = "stranger";
    await assert.rejects(list(INPUT), { code: "NO_INPUT", message: /\(403\).*check that your token/ });
    process.env.HF_TOKEN = "granted";
    assert.equal((await loadAll()).length, 10);
    assert.ok(hub.storage.requests.every(({ authorization }) => authorization === undefined));
  });

  it("retries a listing and a part, and resumes a download that breaks off", async () => {
    const hub = await startHub();
    const trouble = { "cursor=2": 429, ".parquet": 502 };
    hub.intercept = ({ url }, response) => {
      const key = Object.keys(trouble).find((end) => url.endsWith(end));
      if (key) response.writeHead(trouble[key], { ratelimit: '"api";r=0;t=0' }).end();
      return key && delete trouble[key];
    };
    hub.sendWhole = ({ headers }, response, file) => {
      if (headers.range || file !== TEST) return false;
      response.writeHead(200, { "content-length": hub.files[file].length });
      response.write(hub.files[file].subarray(0, 30_000), () => response.socket.end());
      return true;
    };
    const audio = await loadAll({ split: "test.clean" });
    assert.deepEqual(
      audio.map((bytes) => bytes.length),
      [AUDIO_BYTES, AUDIO_BYTES],
    );
    assert.deepEqual(trouble, {});
    assert.match(hub.storage.requests.at(-1).range, /^bytes=[1-9]\d*-$/);
  });

  it("downloads whole files from a server that serves no parts", async () => {
    Object.assign(await startHub(), { ignoresRanges: true });
    assert.equal((await loadAll()).length, 10);
  });

  it("looks for the files that rows name in the dataset, never on this machine", async () => {
    const rows = ["clips/a.wav", `${INPUT}@${COMMIT}/clips/a.wav`, WHOLE.audio[0]].map((path, id) => ({
      id,
      audio: { bytes: null, path },
    }));
    await startHub({ "train.parquet": parquetBytes(rows), "clips/a.wav": Buffer.from("wave") });
    const [relative, addressed, local] = await list(INPUT);
    for (const { source } of [relative, addressed]) assert.equal(readFileSync(await source.load(), "utf8"), "wave");
    await assert.rejects(local.source.load(), { code: "AUDIO_NOT_FOUND", message: /not a file of the dataset/ });
  });

  it("refuses a split that the Hub's conversion has cut short, unless that is named", async () => {
    const { [TEST]: two, [TRAIN_0]: four } = librispeech();
    await startHub({ "default/partial-train/0000.parquet": four, "default/test/0000.parquet": two });
    const converted = `${INPUT}@~parquet`;
    for (const options of [{}, { split: "train" }, { limit: 1 }, { shard: "0/2" }]) {
      await assert.rejects(list(converted, options), { code: "NO_INPUT", message: /5 GB.*`split` partial-train/ });
    }
    assert.equal((await list(converted, { split: "test" })).length, 2);
    for (const named of [
      list(converted, { split: "partial-train" }),
      list(`${converted}/default/partial-train/*.parquet`),
    ]) {
      assert.deepEqual(
        (await named).map(({ split }) => split),
        Array(4).fill("partial-train"),
      );
    }
  });

  it("stays offline for TRANSFORMERS_OFFLINE, unless HF_HUB_OFFLINE says otherwise", async () => {
    const hub = await startHub();
    process.env.TRANSFORMERS_OFFLINE = "1";
    await assert.rejects(list(INPUT), { message: /TRANSFORMERS_OFFLINE forbids/ });
    assert.deepEqual(hub.requests, []);
    process.env.HF_HUB_OFFLINE = "0";
    assert.equal((await list(INPUT)).length, 10);
  });

  it("sends no token under HF_HUB_DISABLE_IMPLICIT_TOKEN", async () => {
    const hub = await startHub();
    Object.assign(process.env, { HF_TOKEN: "secret", HF_HUB_DISABLE_IMPLICIT_TOKEN: "1" });
    await list(INPUT);
    assert.deepEqual([...new Set(hub.requests.map(({ authorization }) => authorization))], [undefined]);
  });

  it("shows the server's reason for a 401, from its header or its body", async () => {
    const hub = await startHub();
    for (const answer of [
      (response) => response.writeHead(401, { "x-error-message": "The token has expired" }).end(),
      (response) =>
        response.writeHead(401, { "content-type": "application/json" }).end('{"error":"The token has expired"}'),
    ]) {
      hub.intercept = (_, response) => answer(response);
      await assert.rejects(list(INPUT), { message: /refuses access.*401: The token has expired/ });
    }
  });

  describe("as the input of a command", () => {
    const speech = () => readFileSync(WHOLE.audio[0]);
    const tokenize = (out) => ["tokenize", INPUT, ...MODEL, "--out", join(out, "{split}.npz")];

    it("gives one file for each split, in the order of the rows", async () => {
      const hub = await startHub(librispeech(speech));
      const out = scratch();
      await succeed(tokenize(out));
      assert.deepEqual(
        readdirSync(out).filter((name) => name.endsWith(".npz")),
        ["test.clean.npz", "train.clean.100.npz"],
      );
      assert.equal(readFileSync(join(out, "train.clean.100.ids"), "utf8").replaceAll("\n", ""), "dcbawxyz");
      assert.deepEqual(hub.whole, [TEST, TRAIN_0, TRAIN_1]);
    });

    it("waits out ten seconds of 503s, and says that it does", async () => {
      const hub = await startHub(librispeech(speech));
      let back;
      hub.sendWhole = (_, response, file) => {
        back ??= file === TRAIN_1 ? Date.now() + 10_000 : undefined;
        return Date.now() < back && response.writeHead(503).end();
      };
      const { stderr } = await succeed([...tokenize(scratch()), "--quiet"]);
      assert.match(stderr, /503.*Waiting \d+ s to try again/);
    });

    it("does a file's rows anew when the Hub has other content at its path", async () => {
      const hub = await startHub(librispeech(speech));
      const command = ["tokenize", INPUT, ...MODEL, "--out", join(scratch(), "store")];
      await succeed(command);
      hub.files[TEST] = librispeech(() => readFileSync(WHOLE.audio[1]))[TEST];
      const { stderr } = await succeed(command, { env: { HF_HOME: scratch() } });
      assert.match(stderr, /Done: 2 utterances.* 8 already done/);
    });

    it("fails, and sets nothing aside, when a download keeps failing", async () => {
      const hub = await startHub(librispeech(speech));
      hub.sendWhole = (_, response, file) => file === TRAIN_1 && response.writeHead(503).end();
      const out = scratch();
      const { status, stderr } = await speechtok(tokenize(out), { env: { SPEECHTOK_HUB_WAIT_SECONDS: "0" } });
      assert.equal(status, 1);
      assert.match(stderr, /Could not download .*0001.parquet: the server answered 503.*Check the network/);
      assert.doesNotMatch(stderr, /Set aside/);
      // What was finished waits in the spool for the next run.
      assert.deepEqual(
        readdirSync(out).filter((name) => !name.endsWith(".spool")),
        [],
      );
    });
  });
});
