import assert from "node:assert/strict";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ROOT, scratch } from "../../support/files.js";
import { run, writeTree } from "../../support/sandbox.js";

const packages = { "": {}, "node_modules/typescript": { version: "1" } };
const mainPrinting = (word) => `export function main(): void { console.error("${word}"); }\n`;

/** An npm that needs no registry: it notes its call, and "installs" this checkout's compiler. */
const FAKE_NPM = `#!${process.execPath}
const fs = require("node:fs");
const [command, ...flags] = process.argv.slice(2);
const prefix = flags[flags.indexOf("--prefix") + 1];
console.log("npm talks on stdout");
fs.appendFileSync(__dirname + "/calls", command + " " + prefix + "\\n");
fs.mkdirSync(prefix + "/node_modules");
for (const name of ["typescript", "@types"]) {
  fs.symlinkSync(${JSON.stringify(join(ROOT, "node_modules/"))} + name, prefix + "/node_modules/" + name);
}
fs.writeFileSync(prefix + "/node_modules/.package-lock.json", ${JSON.stringify(JSON.stringify({ packages }))});
`;

describe("the command, before anything is installed or compiled", () => {
  let tools;
  beforeEach(() => {
    tools = writeTree(scratch(), { npm: FAKE_NPM });
  });
  const setUp = (root) => run(root, ["setup"], { PATH: tools + delimiter + process.env.PATH });
  const npmCalls = () => readFileSync(join(tools, "calls"), "utf8");

  function uncompiled(root) {
    for (const path of ["bin", "package.json", "tsconfig.json"]) {
      cpSync(join(ROOT, path), join(root, path), { recursive: true });
    }
    return writeTree(root, {
      "package-lock.json": JSON.stringify({ packages }),
      "lib/cli/main.ts": mainPrinting("first"),
      "lib/old.ts": "export {};\n",
    });
  }

  it("sends every other command to setup, doctor with a finding", async () => {
    const root = uncompiled(scratch());
    const tokenize = await run(root, ["tokenize", "a.flac"]);
    assert.deepEqual([tokenize.status, tokenize.stdout], [1, ""]);
    assert.match(tokenize.stderr, /Run `speechtok setup`/);
    const doctor = await run(root, ["doctor", "--json"]);
    assert.equal(doctor.status, 1);
    assert.match(JSON.parse(doctor.stdout).findings.at(-1).found, /not compiled/);
  });

  it("installs a clone's packages once, and keeps dist/ in step with lib/", async () => {
    const root = uncompiled(scratch());
    for (const { status, stdout, stderr } of await Promise.all([setUp(root), setUp(root)])) {
      assert.deepEqual({ status, stdout }, { status: 0, stdout: "" }, stderr);
      assert.match(stderr, /first\n$/);
    }
    assert.equal((await setUp(root)).stderr, "first\n");

    rmSync(join(root, "lib/old.ts"));
    writeTree(root, { "lib/cli/main.ts": mainPrinting("second") });
    assert.equal((await setUp(root)).stderr, "Compiling TypeScript\nsecond\n");
    assert.ok(!existsSync(join(root, "dist/old.js")));
    assert.equal(npmCalls(), `ci ${root}/\n`);

    writeTree(root, { "lib/cli/main.ts": "export const main: number = '';\n" });
    assert.equal((await setUp(root)).status, 1);
    assert.equal((await run(root, ["tokenize"])).stderr, "second\n");
  });

  it("runs a clone's bundle, but never one that is older than what tsc wrote", async () => {
    const root = uncompiled(scratch());
    await setUp(root);
    symlinkSync(join(ROOT, "node_modules/esbuild"), join(root, "node_modules/esbuild"));
    await setUp(root);
    appendFileSync(join(root, "dist/bundle/main.js"), 'console.error("bundled");');
    assert.equal((await run(root, ["tokenize"])).stderr, "bundled\nfirst\n");
    writeTree(root, { "dist/cli/main.js": 'export const main = () => console.error("second");' });
    assert.equal((await run(root, ["tokenize"])).stderr, "second\n");
  });

  it("compiles itself as a dependency without touching the host project", async () => {
    const host = writeTree(scratch(), { "package.json": "{}" });
    const root = uncompiled(join(host, "node_modules/speechtok"));
    assert.match((await setUp(root)).stderr, /first\n$/);
    assert.equal((await setUp(root)).stderr, "first\n");
    assert.equal(npmCalls(), `install ${root}/build/compiler\n`);
    assert.deepEqual(readdirSync(host), ["node_modules", "package.json"]);
    assert.deepEqual(readdirSync(join(host, "node_modules")), ["speechtok"]);
  });
});
