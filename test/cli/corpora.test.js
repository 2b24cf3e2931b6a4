// Corpora as people have them, each with the right result from an independent reader.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { jsonLines, speechtok } from "../support/cli.js";
import { fixtures } from "../support/files.js";
import { MODEL } from "../support/golden.js";

/** The cases that may be answered with a message get the right result here, or else name the cure. */
const WARNINGS = {
  "audio-root-namesakes": /--audio-root sends both .*001\.flac/,
  "other-code-page": /m\.csv, line 2: .*--encoding/,
  "ljspeech-variants": /read as id,speaker,text/,
  "sovits-list": /read as audio,speaker,language,text/,
  "tts-filelist": /read as audio,speaker,text/,
};
/** A lossy decoder may give a frame more than was encoded. */
const SLACK_SECONDS = 0.002;

const run = (name, args) =>
  speechtok(["tokenize", ...args, ...MODEL, "--keep", "text,duration"], { cwd: fixtures("corpora", name) });

function assertRows({ stdout }, { ids, seconds, text }) {
  const rows = jsonLines(stdout);
  assert.deepEqual(
    rows.map(({ id }, index) => (id.endsWith(`/${ids[index]}`) ? ids[index] : id)),
    ids,
  );
  for (const [index, { duration }] of rows.entries())
    assert.ok(Math.abs(duration - seconds[index]) < SLACK_SECONDS, stdout);
  if (text)
    assert.deepEqual(
      rows.map((row) => row.text),
      text,
    );
}

describe("a corpus as it lies", () => {
  for (const name of readdirSync(fixtures("corpora")).filter((each) => each !== "README.md")) {
    it(name, async () => {
      const { args, expect } = JSON.parse(readFileSync(join(fixtures("corpora", name), "case.json"), "utf8"));
      const result = await run(name, args);
      assert.equal(result.status, expect.status, result.stderr);
      const warnings = result.stderr.match(/^Warning: .*/gm) ?? [];
      assert.equal(warnings.length, Number(name in WARNINGS), result.stderr);
      if (name in WARNINGS) assert.match(warnings[0], WARNINGS[name]);
      if (name === "other-code-page") assertRows(await run(name, [...args, "--encoding", "gbk"]), expect);
      else if (name !== "audio-root-namesakes") assertRows(result, expect);
    });
  }
});
