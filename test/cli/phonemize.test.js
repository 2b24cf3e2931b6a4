import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { phonemize } from "speechtok";
import { tokensOf } from "../../dist/text/tokens.js";
import { API_URL, BIN, jsonLines, runScript, startNode } from "../support/cli.js";
import { faultyEspeak, requireEspeak } from "../support/espeak.js";
import { ROOT, scratch } from "../support/files.js";

const CASES = jsonLines(readFileSync(join(ROOT, "test/golden/codec/phonemes/cases.jsonl"), "utf8"));
const HELLO = "h ə l oʊ , _ w ɜː l d !";

async function command(input, args = [], env = {}) {
  const { child, ended } = startNode([BIN, "phonemize", ...args], { env });
  child.stdin.on("error", () => {}).end(input);
  const run = await ended;
  return { ...run, lines: run.stdout.split("\n").slice(0, -1) };
}

describe("phonemes", () => {
  beforeEach(requireEspeak);

  it("are the script's in the API, and there are some where the script crashes", async () => {
    const results = await phonemize(
      CASES.map(({ text }) => text),
      { gigaspeechTags: true },
    );
    const withSpace = (await phonemize("comma, newline")).join(" ");
    for (const [index, { text, phonemes }] of CASES.entries()) {
      const expected = text === "comma,\nnewline" ? withSpace : (phonemes ?? "");
      assert.deepEqual(results[index], { tokens: expected.split(" ").filter(Boolean) }, text);
    }
  });

  it("are the script's from the command, line for line", async () => {
    const cases = CASES.filter(({ text }) => !text.includes("\n"));
    const run = await command(cases.map(({ text }) => text).join("\n"), ["--gigaspeech-tags", "--workers", 3]);
    assert.equal(run.status, 0);
    assert.deepEqual(
      run.lines,
      cases.map(({ phonemes }) => phonemes ?? ""),
    );
    assert.match(run.stderr, /line \d+ of standard input gets no phonemes, as #%# in it/);
  });

  it("leave tags alone unless asked, and keep them in another language", async () => {
    assert.equal((await phonemize("<COMMA>")).join(" "), "k ɑː m ə");
    assert.equal((await phonemize("A <SIL>")).includes("<SIL>"), false);
    const french = await phonemize("oui <COMMA> <MUSIC>", { language: "fr-fr", gigaspeechTags: true });
    assert.equal(french.join(" "), "w i , _ <MUSIC>");
  });

  it("do not depend on earlier texts, U+AA81 among them", async () => {
    const { lines } = await command("Hello, world!\n\uAA81\nHello, world!\n안녕\nHello, world!\n", ["--workers", 1]);
    assert.deepEqual([lines[0], lines[2], lines[4], lines.length], [HELLO, HELLO, HELLO, 5]);
  });

  it("come from files however they were saved, and from stdin among them", async () => {
    const text = "Hello, world!\r\n\r\ncafé";
    const files = [`\uFEFF${text}`, Buffer.from(`\uFEFF${text}`, "utf16le"), Buffer.from(text, "latin1")].map(
      (bytes) => {
        const path = join(scratch(), "text");
        writeFileSync(path, bytes);
        return path;
      },
    );
    const { lines } = await command(text, [...files, "-"]);
    assert.deepEqual(lines, Array(4).fill([HELLO, "", "k æ f eɪ"]).flat());
  });

  it("read past NUL and invalid bytes, take a long line, and set aside only one past the limit", async () => {
    const long = `Hello,${" ".repeat(500_000)}world!`;
    const lines = ["it is\0us", "\xff\x81\xc3", `a${" ".repeat(500_000)}b`, long, "a".repeat(2 ** 20 + 1), "it is us"];
    const run = await command(Buffer.from(lines.join("\n"), "latin1"));
    assert.equal(run.status, 3);
    assert.match(run.stderr, /^Set aside line 5 of standard input: .*limit of 1,048,576 characters[^\n]*\n$/);
    assert.deepEqual([run.lines[0], ...run.lines.slice(4)], ["ɪ ɾ _ ɪ z _ ʌ s", "", "ɪ ɾ _ ɪ z _ ʌ s"]);
    assert.equal(run.lines[3].replace(/( _)+/, " _"), HELLO);
  });

  it("answer each line at once, and lose none when the child is killed", async () => {
    const { child, ended } = startNode([BIN, "phonemize", "--workers", 1]);
    child.stdin.write("Hello, world!\n");
    await once(child.stdout, "readable");
    const [pid] = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").split(" ");
    process.kill(Number.parseInt(pid, 10), "SIGKILL");
    child.stdin.end("Hello, world!\n");
    const { status, stdout } = await ended;
    assert.deepEqual([status, stdout], [0, `${HELLO}\n${HELLO}\n`]);
  });

  it("refuse an unknown language and a missing file before any output", async () => {
    const language = await command("...", ["--language", "xx"]);
    assert.deepEqual([language.status, language.stdout], [2, ""]);
    assert.match(language.stderr, /no language xx.* en-us,/);
    const file = await command("hello", ["-", "absent.txt"]);
    assert.deepEqual([file.status, file.stdout], [1, ""]);
    assert.match(file.stderr, /absent.txt: .*no such file/);
    await assert.rejects(phonemize("", { language: "xx" }), { code: "INVALID_ARGUMENT" });
    await assert.rejects(phonemize(["a", 1]), { code: "INVALID_ARGUMENT" });
  });

  it("keep the process alive only while a call waits", async () => {
    const { stdout } = await runScript(`
      console.log((await speechtok.phonemize("Hello, world!")).join(" "));
      console.log(process.getActiveResourcesInfo().filter((name) => /Process|Timeout/.test(name)).length);`);
    assert.equal(stdout, `${HELLO}\n0\n`);
  });
});

describe("an espeak-ng that misbehaves", () => {
  it("costs one text for each crash, endless loop or death of its process", async () => {
    const run = await command("a\ncrash\nb\nendless\nc\nparent\nd\n", ["--workers", 1], faultyEspeak());
    assert.deepEqual([run.status, run.lines], [3, ["a", "", "b", "", "c", "", "d"]]);
    assert.match(run.stderr, /line 2 .*crashed.*\n.*line 4 .*\n.*line 6 .*SIGKILL/);
  });

  it("costs one text for a hang, which an abort ends at once", async () => {
    const script = `
      const { Phonemizer } = await import(new URL("text/phonemizer.js", ${API_URL}));
      const impatient = new Phonemizer({ language: "en-us", patienceMs: 5000 }, 1);
      const [hung, next] = await Promise.all(["hang", "a"].map((text) => impatient.phonemize(text, {})));
      const failure = (call) => call.catch(({ code }) => code);
      const crashed = await failure(speechtok.phonemize("crash"));
      const aborted = await failure(speechtok.phonemize(["hang", "hang"], { signal: AbortSignal.timeout(100) }));
      console.log(JSON.stringify([hung.error.message, next, crashed, aborted, await speechtok.phonemize("b")]));`;
    const { stdout, stderr } = await runScript(script, { env: faultyEspeak() });
    assert.equal(stderr, "");
    const [message, ...rest] = JSON.parse(stdout);
    assert.match(message, /hung for 5 s/);
    assert.deepEqual(rest, [{ tokens: ["a"] }, "PHONEMES_FAILED", "ABORTED", ["b"]]);
  });

  it("is named with its cure when it is missing", async () => {
    const run = await command("a\n", [], { SPEECHTOK_ESPEAK_LIBRARY: join(scratch(), "absent.so") });
    assert.deepEqual([run.status, run.stdout], [1, ""]);
    assert.match(run.stderr, /need espeak-ng.*absent\.so.*SPEECHTOK_ESPEAK_LIBRARY/);
  });
});

describe("the steps around espeak-ng", () => {
  it("keep every mark in order, send none to espeak-ng, and make no token that is empty or holds a space", () => {
    const text = fc.string({ unit: fc.constantFrom(..."ab ,.!…\n\0\u00a0\u2028'") });
    const marks = (string) => string.replace(/[^,.!…]/g, "");
    const property = fc.asyncProperty(text, async (text) => {
      const tokens = await tokensOf(text, async (chunks) => {
        for (const chunk of chunks) assert.match(chunk, /^[^,.!…\0]+$/);
        return chunks;
      });
      assert.equal(marks(tokens.join("")), marks(text));
      for (const token of tokens) assert.match(token, /^\S+$/);
    });
    return fc.assert(property, { seed: 5, numRuns: 500 });
  });
});
