import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compareTokens } from "../../dist/tasks/judge/compare.js";
import { speechtok, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { CHUNKED, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { ONE_THREAD_MODEL } from "../support/store.js";

const folder = scratch();
function file(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}
const jsonl = (name, rows) =>
  file(
    name,
    Object.entries(rows)
      .map(([id, tokens]) => JSON.stringify({ id, tokens }))
      .join("\n"),
  );
const compare = (a, b, options) => compareTokens(a, b, { worst: 2, ...options });

describe("compare", () => {
  const ours = jsonl("ours.jsonl", { a: [1, 2, 3, 4], b: [5, 6], c: [7, 8, 9], d: [1] });

  it("pairs by id in any order, counts missing frames as different, and lists the worst", async () => {
    const found = await compare(ours, jsonl("other.jsonl", { e: [1], c: [7, 8, 9], b: [5], a: [1, 2, 0, 4] }));
    assert.deepEqual([found.equalTokens, found.tokens, found.identicalUtterances, found.unequalLengths], [7, 9, 1, 1]);
    assert.deepEqual(found.worst, [
      { id: "b", agreement: 0.5, frames: [2, 1], firstDifference: 1 },
      { id: "a", agreement: 0.75, frames: [4, 4], firstDifference: 2 },
    ]);
    assert.deepEqual([found.onlyInA.ids, found.onlyInB.ids], [["d"], ["e"]]);
  });

  it("never pairs the repeats of two different ids", async () => {
    const rows = (...ids) => ids.map((id) => JSON.stringify({ id, tokens: [id.charCodeAt(0)] })).join("\n");
    const found = await compare(file("aab.jsonl", rows("a", "a", "b")), file("bba.jsonl", rows("c", "c", "a", "b")));
    assert.deepEqual([found.agreement, found.onlyInA.ids, found.onlyInB.ids], [1, ["a"], ["c", "c"]]);
  });

  it("reads fairseq's labels by position, and RepCodec's and VoiceCraft's files by name", async () => {
    const km = await compare(ours, file("theirs.km", "1 2 3 4\r\n\r\n7 8 0\r\n1\r\n"));
    assert.deepEqual([km.by, km.equalTokens, km.tokens, km.onlyInA.ids], ["position", 7, 8, ["b"]]);
    const repcodec = await compare(ours, file("tokens", "/data\n19/b.flac\t5 6\n19/a.flac\t1 2 3 4\n"));
    assert.deepEqual([repcodec.by, repcodec.utterances, repcodec.agreement], ["id", 2, 1]);
    mkdirSync(join(folder, "codes"));
    file("codes/a.txt", "1 2\n3 0");
    const codec = await compare(
      jsonl("codec.jsonl", {
        a: [
          [1, 2],
          [3, 4],
        ],
      }),
      join(folder, "codes"),
    );
    assert.deepEqual(codec.agreementByCodebook, [1, 0.5]);
  });

  it("holds a store against the original's files, with its failures in place", async () => {
    const store = join(folder, "store");
    await speechtok(["tokenize", join(folder, "missing.wav"), ...WHOLE.audio, ...ONE_THREAD_MODEL, "--out", store]);
    const km = async (check) =>
      file("golden.km", `\n${(await readNpz(check.tokens)).map(({ data }) => `${data.join(" ")}\n`).join("")}`);
    assert.match((await succeed(["compare", store, await km(WHOLE), "--at-least", 1])).stdout, /100.000%/);
    const run = await speechtok(["compare", store, await km(CHUNKED), "--at-least", 0.99]);
    assert.deepEqual([run.status, /3 of unequal length[\s\S]*Worst/.test(run.stdout)], [1, true]);
  });

  it("says so if nothing pairs up", () =>
    assert.rejects(compare(ours, jsonl("apart.jsonl", { z: [1] })), { code: "NO_INPUT", message: /--by position/ }));
});
