import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { speechtok, succeed } from "../../support/cli.js";
import { scratch } from "../../support/files.js";
import { MODEL, WHOLE } from "../../support/golden.js";
import { writeTree } from "../../support/sandbox.js";

describe("a run with a flag forgotten", () => {
  it("leaves an earlier file alone when no input can be opened", async () => {
    const cwd = writeTree(scratch(), { "kaldi/wav.scp": "one cat a.flac |\n", "out.km": "1 2 3\n" });
    const { status, stderr } = await speechtok(["tokenize", "kaldi", ...MODEL, "--out", "out.km"], { cwd });
    assert.deepEqual([status, readFileSync(join(cwd, "out.km"), "utf8")], [1, "1 2 3\n"]);
    assert.match(stderr, /--allow-commands/);
  });

  it("does not finish a store whose other shard had a duration filter", async () => {
    const store = join(scratch(), "store");
    const run = (...flags) => succeed(["tokenize", ...WHOLE.audio, ...MODEL, "--out", store, ...flags]);
    await run("--shard", "0/2", "--min-duration", 2);
    await run("--shard", "1/2");
    const { finished, shards } = JSON.parse((await succeed(["status", store, "--json"])).stdout);
    assert.deepEqual([finished, shards.map(({ state }) => state)], [false, ["outdated", "finished"]]);
  });
});
