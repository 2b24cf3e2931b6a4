import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./support/files.js";

// A part may use itself and those before it.
const LIB =
  `errors paths json numbers wording python-random abort on-exit utterance options option-checks download checkpoints hub units setup engine recipes corpus
  text output store results voicecraft jobs judge train cluster bench tokenizer open-corpus open-store index cli`.split(
    /\s+/,
  );
const NATIVE = "core loader espeak audio ops encoders quantizers codecs train engine check addon".split(" ");

const partOf = (path) => path.split("/")[0].replace(/\.[jt]s$/, "");

function* sources(folder, pattern) {
  for (const file of readdirSync(join(ROOT, folder), { recursive: true })) {
    if (pattern.test(file)) yield [file, readFileSync(join(ROOT, folder, file), "utf8")];
  }
}

function upward(order, file, targets) {
  assert.ok(order.includes(partOf(file)), `${file} is in no known part`);
  return targets
    .filter((target) => order.indexOf(partOf(target)) > order.indexOf(partOf(file)))
    .map((target) => `${file}: ${target}`);
}

describe("the source's layers", () => {
  it("import one way in lib/, and only packages that an installation has", () => {
    const { dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    const wrong = [...sources("lib", /\.ts$/)].flatMap(([file, text]) => {
      const names = Array.from(text.matchAll(/(?:from |import\()"([^"\s]+)"\)?[;.]/g), ([, name]) => name);
      const absent = names.filter((name) => !/^(\.|node:)/.test(name) && !(name.split("/")[0] in dependencies));
      const own = names.filter((name) => name.startsWith(".")).map((name) => join(dirname(file), name));
      return [...absent, ...upward(LIB, file, own)];
    });
    assert.deepEqual(wrong, []);
  });

  it("include one way in native/, and keep Node's headers at the top", () => {
    const wrong = [...sources("native", /\.(cpp|h)$/)].flatMap(([file, text]) => {
      const knowsNode = /#include <(napi|node_api)\.h>/.test(text) && !/^(addon|loader)\//.test(file);
      const own = Array.from(text.matchAll(/#include "([^"]+)"/g), ([, name]) => name);
      return [...(knowsNode ? [file] : []), ...upward(NATIVE, file, own)];
    });
    assert.deepEqual(wrong, []);
  });
});
