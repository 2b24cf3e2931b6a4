import { open } from "node:fs/promises";
import { fieldsOfResult, isJsonObject, type JsonObject, parseJson, quote } from "../core/index.js";
import type { PendingFile } from "../io/pending-file.js";
import { ByteSource } from "../io/source.js";
import { BLOCK, isTarHeader, type Member, memberName, TarReader } from "../io/tar.js";
import type { TokenEntry } from "./entry.js";
import type { Format } from "./format.js";
import { escapedId, unescapedId } from "./names.js";
import { readArray } from "./npy.js";
import { arrayBytes, arrayOf } from "./npz.js";

const ZEROS = Buffer.alloc(2 * BLOCK);

/**
 * WebDataset ends a key at its first dot, and passes over a folder such as __x__. A slash stays, unless it would make
 * the name absolute or leave a part of it empty.
 */
const UNFIT_FOR_KEYS = /[.\\\p{Cc}]|^_(?=_)|(?<=^|\/)\/|\/$/gu;

/** A WebDataset shard: KEY.npy and KEY.json for each utterance that has a result. */
export const webdataset: Format = {
  extension: ".tar",
  holds: ["tokens", "features"],
  positional: false,
  holdsFields: true,
  recognises: (head) => isTarHeader(Buffer.from(head, "latin1")),
  read: tarEntries,
  async signOfCorpus(path) {
    for await (const { name } of membersOf(await ByteSource.ofFile(path))) {
      return name.endsWith(".npy") ? undefined : `its first member is ${quote(name)}`;
    }
  },
  async write(file, layout) {
    const add = await memberWriter(file);
    return {
      async write(row) {
        const { id, split, duration, text, speaker, start, end, fields, data, runLengths } = row;
        if (!data) return;
        const key = escapedId(id, UNFIT_FOR_KEYS);
        await add(`${key}.npy`, arrayBytes(row, layout), arrayOf(row, layout));
        const kept = fields && fieldsOfResult(fields, duration);
        const labels = { id, split, duration, text, speaker, start, end, ...kept };
        const json = Buffer.from(JSON.stringify({ ...labels, runLengths: runLengths && Array.from(runLengths) }));
        await add(`${key}.json`, json.length, [json]);
      },
      finish: () => file.append(ZEROS),
    };
  },
};

async function memberWriter(file: PendingFile) {
  const [{ Header }, { Pax }] = await Promise.all([import("tar/header"), import("tar/pax")]);
  return async (path: string, size: number, content: Iterable<Uint8Array>): Promise<void> => {
    const header = Buffer.alloc(BLOCK);
    // The time is fixed, so that the same rows give the same bytes.
    const needsPax = new Header({ path, size, type: "File", mode: 0o444, mtime: new Date(0) }).encode(header);
    if (needsPax) await file.append(new Pax({ path, size }).encode());
    await file.append(header);
    for (const piece of content) await file.append(piece);
    await file.append(ZEROS.subarray(0, (BLOCK - (size % BLOCK)) % BLOCK));
  };
}

async function* tarEntries(file: ByteSource): AsyncGenerator<TokenEntry> {
  for await (const { key, npy, json } of samplesOf(file)) {
    if (!npy) continue;
    const given = json && parseJson((await json.head(json.size)).toString());
    const { id, split, runLengths, ...labels }: JsonObject = isJsonObject(given) ? given : {};
    yield {
      id: typeof id === "string" ? id : unescapedId(key),
      split: typeof split === "string" ? split : undefined,
      labels,
      read: async () => ({ ...(await readArray(npy)), runLengths: Array.isArray(runLengths) ? runLengths : undefined }),
    };
  }
}

interface Sample {
  key: string;
  npy?: ByteSource;
  json?: ByteSource;
}

/** A sample is a run of members whose names differ only in the extension. */
async function* samplesOf(file: ByteSource): AsyncGenerator<Sample> {
  let sample: Sample = { key: "" };
  for await (const member of membersOf(file)) {
    const [, key, kind] = /^(.+)\.(npy|json)$/s.exec(memberName(member)) ?? [];
    if (key === undefined || member.kind !== "file") continue;
    if (key !== sample.key) {
      yield sample;
      sample = { key };
    }
    sample[kind as "npy" | "json"] = file.slice(member.offset, member.length, member.name);
  }
  yield sample;
}

async function* membersOf({ path, size }: ByteSource): AsyncGenerator<Member> {
  const handle = await open(path);
  try {
    for await (const members of new TarReader(handle, size).members()) yield* members;
  } finally {
    await handle.close();
  }
}
