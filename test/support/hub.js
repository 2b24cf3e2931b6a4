// What the mocks of the Hugging Face Hub share.

import { createHash } from "node:crypto";
import { sha256 } from "./server.js";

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
