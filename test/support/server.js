import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

const PROXY_VARIABLES = ["http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/**
 * Gives the tests of a suite `serve(handler)`, which starts a loopback server for one test.
 * The developer's proxy, pip and Hub settings are out of the way meanwhile.
 */
export function useLoopback() {
  const servers = [];
  beforeEach(() => {
    for (const name of Object.keys(process.env)) {
      if (PROXY_VARIABLES.includes(name) || /^(HF_|HUGGING|PIP_|CONDA_PREFIX)/.test(name)) delete process.env[name];
    }
    process.env.PIP_CONFIG_FILE = "/dev/null";
  });
  afterEach(() => {
    for (const server of servers.splice(0)) server.close().closeAllConnections();
  });
  return async function serve(handler) {
    const requests = [];
    const server = createServer((request, response) => {
      requests.push({ url: request.url, ...request.headers });
      handler(request, response, requests.length);
    });
    server.on("connect", (request, socket) => {
      // As a proxy for HTTPS, it only ever keeps its client waiting.
      requests.push({ url: request.url });
      socket
        .resume()
        .on("error", () => {})
        .on("end", () => socket.destroy());
    });
    servers.push(server);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return { url: `http://127.0.0.1:${server.address().port}`, requests };
  };
}

/** Answers as a static file server does, ranges included. */
export function sendFile(request, response, bytes, etag = '"1"') {
  const { range, "if-range": ifRange = etag } = request.headers;
  if (!range || ifRange !== etag) return response.writeHead(200, { etag, "content-length": bytes.length }).end(bytes);
  const start = Number(/\d+/.exec(range)[0]);
  if (start >= bytes.length) return response.writeHead(416).end();
  const headers = { etag, "content-range": `bytes ${start}-${bytes.length - 1}/${bytes.length}` };
  return response.writeHead(206, headers).end(bytes.subarray(start));
}

/** Promises the whole file, sends `count` bytes and falls silent. */
export function sendStart(response, bytes, count) {
  response.writeHead(200, { etag: '"1"', "content-length": bytes.length }).write(bytes.subarray(0, count));
}

export function sendJson(response, value, headers = {}) {
  response.writeHead(200, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
}
