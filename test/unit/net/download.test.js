import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { download } from "../../../dist/net/download.js";
import { scratch } from "../../support/files.js";
import { sendFile, sendStart, sha256, useLoopback } from "../../support/server.js";

const BYTES = randomBytes(200_000);
const checksum = { algorithm: "sha256", hex: sha256(BYTES) };
const MODULE = new URL("../../../dist/net/download.js", import.meta.url).href;

function downloadInChild(url, file) {
  const script = `const [module, url, file] = process.argv.slice(1);
    const onProgress = (_, done) => done > 0 && console.log(done);
    await (await import(module)).download(url, file, { onProgress });`;
  return spawn(process.execPath, ["--input-type=module", "-e", script, MODULE, url, file]);
}

describe("download", () => {
  const serve = useLoopback();
  const serveBytes = () => serve((request, response) => sendFile(request, response, BYTES));
  let file;
  beforeEach(() => {
    file = join(scratch(), "new", "weights.bin");
  });
  const assertAloneAndWhole = (bytes = BYTES) => {
    assert.ok(readFileSync(file).equals(bytes));
    assert.deepEqual(readdirSync(dirname(file)), ["weights.bin"]);
  };

  /** Leaves the first 1000 bytes behind, by an abort. */
  async function interrupt() {
    const server = await serve((_, response) => sendStart(response, BYTES, 1000));
    const abort = new AbortController();
    const onProgress = (_, done) => done === 1000 && abort.abort();
    await assert.rejects(download(server.url, file, { signal: abort.signal, onProgress }), { code: "ABORTED" });
    assert.ok(!existsSync(file));
  }

  it("fetches a file once, and reports progress to its end", async () => {
    const server = await serveBytes();
    const reports = [];
    await download(server.url, file, { checksum, onProgress: (...report) => reports.push(report) });
    await download(server.url, file, { checksum });
    assertAloneAndWhole();
    assert.deepEqual(reports.at(-1), ["weights.bin", BYTES.length, BYTES.length]);
    assert.equal(server.requests.length, 1);
  });

  it("resumes where a stalled server stopped", async () => {
    const server = await serve((request, response, count) =>
      count === 1 ? sendStart(response, BYTES, 1000) : sendFile(request, response, BYTES),
    );
    await download(server.url, file, { checksum, stallMs: 2000, retryMs: 1 });
    assertAloneAndWhole();
    assert.equal(server.requests.at(-1).range, "bytes=1000-");
  });

  it("keeps trying for as long as each broken attempt gets further", async () => {
    const server = await serve((request, response) => {
      const start = Number(/\d+/.exec(request.headers.range ?? "0")[0]);
      response.writeHead(206, { "content-range": `bytes ${start}-${BYTES.length - 1}/${BYTES.length}` });
      response.end(BYTES.subarray(start, start + 40_000));
    });
    await download(server.url, file, { checksum, attempts: 2, retryMs: 1 });
    assertAloneAndWhole();
    assert.equal(server.requests.length, 5);
  });

  it("starts again when the file has changed since an interruption", async () => {
    await interrupt();
    const newer = randomBytes(5000);
    const server = await serve((request, response) => sendFile(request, response, newer, '"2"'));
    await download(server.url, file);
    assertAloneAndWhole(newer);
  });

  for (const [title, leftover] of [
    ["is damaged", randomBytes(1000)],
    ["is already whole", BYTES],
    ["is too long", randomBytes(BYTES.length + 1)],
  ]) {
    it(`ends with the right file when what was left ${title}`, async () => {
      await interrupt();
      writeFileSync(`${file}.partial`, leftover);
      await download((await serveBytes()).url, file, { checksum });
      assertAloneAndWhole();
    });
  }

  it("refuses a wrong checksum, and keeps nothing", async () => {
    const server = await serve((_, response) => response.end("other bytes"));
    await assert.rejects(download(server.url, file, { checksum }), { code: "DOWNLOAD_FAILED", message: /checksum is/ });
    assert.deepEqual(readdirSync(dirname(file)), []);
  });

  it("does not take a web page for the file", async () => {
    const server = await serve((_, response) => response.writeHead(200, { "content-type": "text/html" }).end("Quota"));
    await assert.rejects(download(server.url, file), /web page/);
  });

  it("retries a 503 but not a 404", async () => {
    const server = await serve((_, response, count) => response.writeHead(count < 3 ? 503 : 404).end());
    await assert.rejects(download(server.url, file, { attempts: 9, retryMs: 1 }), /404 Not Found/);
    assert.equal(server.requests.length, 3);
  });

  it("sends credentials to the first origin alone", async () => {
    const storage = await serveBytes();
    const front = await serve((request, response) =>
      response.writeHead(302, { location: request.url === "/" ? "/moved" : storage.url }).end(),
    );
    await download(front.url.replace("//", "//me:p%40ss@"), file, { checksum });
    const basic = `Basic ${btoa("me:p@ss")}`;
    const sent = [...front.requests, ...storage.requests].map((request) => request.authorization);
    assert.deepEqual(sent, [basic, basic, undefined]);
  });

  it("keeps credentials between trusted origins, and never takes them up again after leaving those", async () => {
    const redirecting = (to) => serve((_, response) => response.writeHead(302, { location: to.url }).end());
    const last = await serveBytes();
    const stranger = await redirecting(last);
    const friend = await redirecting(stranger);
    const front = await redirecting(friend);
    const trustedOrigins = [friend, last].map(({ url }) => new URL(url).origin);
    await download(front.url, file, { checksum, authorization: "Bearer x", trustedOrigins });
    assert.deepEqual(
      [front, friend, stranger, last].map(({ requests }) => requests[0].authorization),
      ["Bearer x", "Bearer x", undefined, undefined],
    );
  });

  it("pauses for as long as Retry-After asks, in seconds or until a date", async () => {
    for (const [header, seconds] of [
      ["75", /Waiting 75 s/],
      [new Date(Date.now() + 200_000).toUTCString(), /Waiting (1\d\d|200) s/],
    ]) {
      const server = await serve((_, response) => response.writeHead(429, { "retry-after": header }).end());
      const stop = new AbortController();
      const patience = { ms: 600_000, onWait: (message) => stop.abort(message) };
      await assert.rejects(download(server.url, file, { signal: stop.signal, patience }), { code: "ABORTED" });
      assert.match(stop.signal.reason, seconds);
    }
  });

  it("ends a loop of redirects, and shows no secret in saying so", async () => {
    const server = await serve((_, response) => response.writeHead(302, { location: "/" }).end());
    await assert.rejects(download(`${server.url.replace("//", "//me:secret@")}/a?key=secret`, file), {
      message: `Could not download ${server.url}/a: it redirects more than 10 times.`,
    });
  });

  it("goes through HTTP_PROXY, but for the hosts of NO_PROXY", async () => {
    const [origin, proxy] = [await serveBytes(), await serveBytes()];
    process.env.HTTP_PROXY = proxy.url.replace("http://", "");
    await download(`${origin.url}/a`, file, { checksum });
    process.env.NO_PROXY = "127.0.0.1";
    await download(`${origin.url}/b`, `${file}2`, { checksum });
    const asked = [proxy, origin].map(({ requests }) => requests.map(({ url }) => url));
    assert.deepEqual(asked, [[`${origin.url}/a`], ["/b"]]);
  });

  it("gives up on a proxy that never opens its tunnel, by time-out or by abort", async () => {
    const proxy = await serveBytes();
    process.env.HTTPS_PROXY = proxy.url;
    const url = proxy.url.replace("http:", "https:");
    await assert.rejects(download(url, file, { stallMs: 300, attempts: 1 }), /no answer came in 0.3 s/);
    await assert.rejects(download(url, file, { signal: AbortSignal.timeout(300) }), { code: "ABORTED" });
    assert.equal(proxy.requests[0].url, new URL(url).host);
  });

  it("lets a waiting process take over from a killed one, where it stopped", async () => {
    const server = await serve((request, response, count) =>
      count === 1 ? sendStart(response, BYTES, 1000) : sendFile(request, response, BYTES),
    );
    const first = downloadInChild(server.url, file);
    await once(first.stdout, "data");
    const others = [download(server.url, file), download(server.url, file)];
    first.kill("SIGKILL");
    await Promise.all(others);
    assertAloneAndWhole();
    const ranges = server.requests.map(({ range }) => range);
    assert.deepEqual(ranges, [undefined, "bytes=1000-"]);
  });
});
