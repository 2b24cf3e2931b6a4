// The rules of the source's layout, which docs/development.md explains.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { FAMILIES } from "../../dist/families/table.js";
import { ROOT } from "../support/files.js";

// A folder may use itself and those before it.
const LIB =
  "core io net setup engine tokens families recipes text sequences corpus formats store jobs tasks api cli index".split(
    " ",
  );
const NATIVE = "core loader espeak audio ops layers programs families train engine addon".split(" ");

const folderOf = (path) => path.split("/")[0].replace(/\.ts$/, "");

const sources = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((file) => pattern.test(file))
    .map((file) => ({ file, text: readFileSync(join(ROOT, folder, file), "utf8") }));

const modules = sources("lib", /\.ts$/).map(({ file, text }) => {
  const names = Array.from(text.matchAll(/(?:from |import\()"([^"\s]+)"\)?[;.]/g), ([, name]) => name);
  const own = names.filter((name) => name.startsWith(".")).map((name) => join(dirname(file), name));
  return {
    file,
    text,
    packages: names.filter((name) => !/^(\.|node:)/.test(name)).map((name) => name.match(/^(@[^/]+\/)?[^/]+/)[0]),
    uses: own.filter((path) => !path.startsWith("../")).map((path) => path.replace(/\.js$/, ".ts")),
  };
});
const units = sources("native", /\.(cpp|h)$/).map(({ file, text }) => ({
  file,
  text,
  uses: Array.from(text.matchAll(/#include "([^"]+)"/g), ([, name]) => name),
}));

function upwardUses(files, order) {
  return files.flatMap(({ file, uses }) => {
    assert.ok(order.includes(folderOf(file)), `${file} is in no known folder`);
    const isAbove = (target) => order.indexOf(folderOf(target)) > order.indexOf(folderOf(file));
    return uses.filter(isAbove).map((target) => `${file} uses ${target}`);
  });
}

/** Takes away the files that use no other, again and again. What is left lies on a circle or uses one. */
function filesOnCircles(files) {
  const names = new Set(files.map(({ file }) => file));
  const rest = files.filter(({ uses }) => uses.some((target) => names.has(target)));
  return rest.length === files.length ? [...names] : filesOnCircles(rest);
}

describe("the source's layout", () => {
  for (const [name, files, order] of [
    ["lib/", modules, LIB],
    ["native/", units, NATIVE],
  ]) {
    it(`has each folder of ${name} use only those below it`, () => assert.deepEqual(upwardUses(files, order), []));
    it(`has no circle of imports in ${name}, not even of types`, () => assert.deepEqual(filesOnCircles(files), []));
  }

  it("compares a family's name only within the families' folders", () => {
    const name = `"(${FAMILIES.map((family) => family.name).join("|")}|identity|stats)"`;
    const list = `\\[[^\\]]*${name}[^\\]]*\\]\\.includes`;
    const branch = new RegExp(
      `([=!]==? ?|case |includes\\(|has\\()${name}|${name} ?[=!]=|${list}|\\[[\\w.?]*\\bfamily\\]`,
    );
    const lines = [...modules, ...units]
      .filter(({ file }) => folderOf(file) !== "families")
      .flatMap(({ file, text }) => text.split("\n").map((line) => `${file}: ${line.trim()}`));
    // The statistics of a preset have a role of that name too.
    assert.deepEqual(
      lines.filter((line) => branch.test(line.replace(/role [=!]== "stats"/g, ""))),
      [],
    );
  });

  it("has the same families in both tables", () => {
    const inNative = units.flatMap(({ text }) => text.match(/(?<=Family k\w+\{\s*\.name = ")[^"]+/g) ?? []);
    assert.deepEqual(new Set(inNative), new Set([...FAMILIES.map(({ name }) => name), "identity", "per-layer"]));
  });

  it("imports only packages that an installation has", () => {
    const { dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    assert.deepEqual(
      modules.flatMap(({ packages }) => packages.filter((name) => !(name in dependencies))),
      [],
    );
  });

  it("keeps Node's headers to the addon and its loader", () => {
    const users = units.filter(({ text }) => /#include <(napi|node_api)\.h>/.test(text));
    assert.deepEqual([...new Set(users.map(({ file }) => folderOf(file)))].sort(), ["addon", "loader"]);
  });
});
