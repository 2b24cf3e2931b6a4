import { promisify } from "node:util";
import { inflateRaw, unzip } from "node:zlib";
import { messageOf } from "../core/index.js";
import { LIMITS } from "./limits.js";
import { damaged, overLimit } from "./problems.js";
import { ByteSource } from "./source.js";

const INFLATERS = { raw: promisify(inflateRaw), zlibOrGzip: promisify(unzip) };

/** Decompresses into memory, off the main thread. It stops at `declaredSize` where the container states one. */
export async function inflate(
  packed: ByteSource,
  framing: keyof typeof INFLATERS,
  declaredSize?: number,
): Promise<ByteSource> {
  const tooLarge = () => overLimit(packed.path, "bytes for one compressed part", LIMITS.inflatedBytes);
  if (Math.max(packed.size, declaredSize ?? 0) > LIMITS.inflatedBytes) throw tooLarge();
  const options = { maxOutputLength: Math.max(1, declaredSize ?? LIMITS.inflatedBytes), chunkSize: 256 * 1024 };
  const bytes = await INFLATERS[framing](await packed.head(packed.size), options).catch((error) => {
    if (declaredSize === undefined && error.code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw damaged(packed.path, `its compressed data cannot be unpacked (${messageOf(error)})`);
  });
  if (declaredSize !== undefined && bytes.length !== declaredSize) {
    throw damaged(packed.path, `a compressed part holds ${bytes.length} bytes in place of ${declaredSize}`);
  }
  return ByteSource.ofBytes(packed.path, bytes);
}
