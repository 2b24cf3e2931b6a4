import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cachePath } from "../../../dist/core/paths.js";
import { recallChoices } from "../../../dist/setup/choices.js";
import { flagsOf, jsonLines } from "../../support/cli.js";
import { ROOT, scratch, skip } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { readNpz } from "../../support/npy.js";
import { run } from "../../support/sandbox.js";

describe("the packed release", () => {
  const folder = scratch();
  const root = join(folder, "package");
  let files;
  before(function () {
    if (recallChoices().libtorch) skip(this, "only a build for the pinned libtorch can be packed");
    // Not through npm's scripts, whose set-up could rebuild under the other tests.
    execFileSync(process.execPath, [join(ROOT, "dist/setup/prepack.js")], { stdio: "pipe" });
    try {
      const packed = execFileSync("npm", ["pack", "--ignore-scripts", "--json", "--pack-destination", folder], {
        cwd: ROOT,
      });
      const [{ filename, files: entries }] = JSON.parse(packed);
      files = entries.map(({ path }) => path);
      execFileSync("tar", ["-xf", filename], { cwd: folder });
    } finally {
      rmSync(join(ROOT, "prebuilds"), { recursive: true });
    }
    symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  });

  it("holds the licences, and no tests, fixtures or build", () => {
    for (const name of ["LICENSE", "NOTICE.md", "prebuilds/linux-x64/LICENSE-PyTorch"])
      assert.ok(files.includes(name), name);
    assert.deepEqual(
      files.filter((path) => /^(test|bench|build|dist\/bundle)\/|\.pyc$/.test(path)),
      [],
    );
  });

  it("has types that need no other package's", () => {
    const user = scratch();
    for (const name of ["dist", "package.json"])
      cpSync(join(root, name), join(user, "node_modules/speechtok", name), { recursive: true });
    const program = `import { exportStore, loadTokenizer, openCorpus, tokenizeCorpus, trainKmeans } from "speechtok";
      export const tokens = async (): Promise<Int32Array> => (await (await loadTokenizer()).tokenize("a.wav")).tokens;
      // @ts-expect-error
      openCorpus("speech", { splits: "dev" });
      export async function exact(maybe: boolean): Promise<number[]> {
        const tokenizer = await loadTokenizer();
        const asked = await tokenizer.tokenize("a.wav", { vectors: true });
        const again = await tokenizer.quantize(asked.vectors, { vectors: true });
        // @ts-expect-error
        (await tokenizer.tokenize("a.wav", { vectors: maybe })).vectors.data;
        for await (const each of tokenizer.tokenizeAll([], { vectors: true })) if (!each.error) each.vectors.data;
        for await (const each of tokenizer.tokenizeStream([], { vectors: true, sampleRate: 8000 })) each.vectors.data;
        // @ts-expect-error
        await tokenizeCorpus("speech", { model: "mimi" });
        const { done } = await exportStore(["a", "b"], { out: "x.bin", onProgress: ({ total = 0 }) => total + 1 });
        (await exportStore("a", { out: "x.bin", template: "llasa" })).sequences.vocabSize;
        const { fits } = await trainKmeans("speech", { clusters: 5, out: "km.npy", onProgress: ({ pass }) => pass });
        return [again.vectors.shape[0], done, ...fits.map(({ inertia }) => inertia)];
      }`;
    for (const name of ["imports.mts", "requires.cts"]) writeFileSync(join(user, name), program);
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "imports.mts", "requires.cts"];
    const { status, stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), flags, { cwd: user, encoding: "utf8" });
    assert.equal(status, 0, stdout);
  });

  it("names what is missing, and runs with no tools from a cache in another place", async () => {
    const tokenize = ["tokenize", WHOLE.audio[0], ...flagsOf(WHOLE.options)];
    const env = { PATH: "/nonexistent" };
    assert.match((await run(root, tokenize, env)).stderr, /needs libtorch_cpu.so.*speechtok setup/);
    mkdirSync(join(root, "cache"));
    symlinkSync(cachePath("libtorch"), join(root, "cache/libtorch"));
    assert.match((await run(root, ["setup"], env)).stderr, /^speechtok is set up: libtorch/);
    const { stdout, stderr } = await run(root, tokenize, env);
    assert.deepEqual(jsonLines(stdout)[0]?.tokens, (await readNpz(WHOLE.tokens))[0].data, stderr);
    assert.ok(!existsSync(join(root, "build")));
  });
});
