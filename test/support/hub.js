// What the mocks of the Hugging Face Hub share.

import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { sendFile, sendJson, sha256 } from "./server.js";

export const NAME = "lab/model";
export const COMMIT = "a".repeat(40);
const IN_LFS = /\.(safetensors|bin|parquet|tar|wav)$/;

/** A file as the Hub lists it, from its path and its bytes or text. */
export function entryOf([path, content]) {
  const size = Buffer.byteLength(content);
  const oid = createHash("sha1").update(`blob ${size}\0`).update(content).digest("hex");
  const lfs = IN_LFS.test(path) ? { oid: sha256(content), size, pointerSize: 130 } : undefined;
  return { type: "file", path, oid, size, lfs };
}

/** Answers a request for a range with both its ends, and gives the number of bytes. Leaves any other, and gives 0. */
export function sendPart(request, response, bytes) {
  const [, start, last] = /^bytes=(\d+)-(\d+)$/.exec(request.headers.range ?? "")?.map(Number) ?? [];
  if (start === undefined) return 0;
  response.writeHead(206, { "content-range": `bytes ${start}-${last}/${bytes.length}` });
  response.end(bytes.subarray(start, last + 1));
  return last + 1 - start;
}

/** A Hub with the one model NAME, which lists two files to a page. A test may change what it gives back. */
export async function serveModel(serve, files) {
  const hub = { files, commit: COMMIT, entryOf };
  const server = await serve((request, response) => {
    if (hub.answer) return hub.answer(response);
    const { pathname, searchParams } = new URL(request.url, server.url);
    if (pathname.startsWith(`/api/models/${NAME}/revision/`)) return sendJson(response, { sha: hub.commit });
    if (pathname.startsWith(`/api/models/${NAME}/tree/${hub.commit}`)) {
      const inside = decodeURIComponent(pathname).split("/").slice(7).join("/") || ".";
      const entries = Object.entries(hub.files).filter(([path]) => dirname(path) === inside);
      const from = Number(searchParams.get("from"));
      const more = from + 2 < entries.length ? { link: `<${pathname}?from=${from + 2}>; rel="next"` } : {};
      return sendJson(response, entries.slice(from, from + 2).map(hub.entryOf), more);
    }
    const file = decodeURIComponent(pathname.slice(`/${NAME}/resolve/${hub.commit}/`.length));
    return sendFile(request, response, Buffer.from(hub.files[file]));
  });
  process.env.HF_ENDPOINT = server.url;
  return Object.assign(hub, server);
}
