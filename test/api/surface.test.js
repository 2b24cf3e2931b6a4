// What a program may rely on. A name may join test/fixtures/surface.json, but once released may never leave it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createProgram } from "../../dist/cli/main.js";
import { tokenizerOptions } from "../../dist/core/option-checks.js";
import { FORMATS } from "../../dist/formats/table.js";
import * as api from "../../dist/index.js";
import { listPresets } from "../../dist/recipes/presets.js";
import { ROOT } from "../support/files.js";
import { apiFields, lostFields } from "../support/result-fields.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");

function* commandsUnder(command, name) {
  yield [name, command];
  for (const child of command.commands) yield* commandsUnder(child, `${name} ${child.name()}`);
}

const commands = [...commandsUnder(await createProgram(), "speechtok")];
const usageOf = ({ registeredArguments, options }) =>
  [...registeredArguments.map((argument) => argument.name()), ...options.map(({ long }) => long).sort()].join(" ");
const surface = {
  exports: Array.from(read("lib/index.ts").matchAll(/(?<=[{,]\s+(?:type )?)\w+(?=,|\s+})/g), ([name]) => name)
    .sort()
    .join(" "),
  options: Object.keys(tokenizerOptions.shape).sort().join(" "),
  errorCodes: read("lib/core/errors.ts")
    .match(/(?<=\| ")[A-Z_]+/g)
    .sort()
    .join(" "),
  formats: FORMATS.map(({ extension }) => extension)
    .sort()
    .join(" "),
  presets: listPresets()
    .map(({ name }) => name)
    .join(" "),
  commands: Object.fromEntries(commands.map(([name, command]) => [name, usageOf(command)])),
};

describe("the public surface", () => {
  it("is the pinned one", () => assert.deepEqual(surface, JSON.parse(read("test/fixtures/surface.json"))));

  it("gives results with every field that a release gave", async () => {
    const pinned = JSON.parse(read("test/fixtures/result-fields.json")).api;
    assert.deepEqual(lostFields(pinned, await apiFields(api)), []);
  });

  it("loads a command that is called without the others", async () => {
    for (const command of commands[0][1].commands.filter((each) => each.name() !== "submit")) {
      const loaded = (await createProgram(command.name())).commands.map((each) => each.name());
      assert.ok(loaded.includes(command.name()) && loaded.length < 6, command.name());
    }
  });

  it("has each error code in the manual", () => {
    const page = read("docs/reference/api.md");
    assert.deepEqual(
      surface.errorCodes.split(" ").filter((code) => !page.includes(`\`${code}\``)),
      [],
    );
  });

  it("has an example in every help", () => {
    for (const [name, command] of commands) {
      let help = "";
      command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
      assert.match(help, new RegExp(`Examples?:\\n[\\s\\S]*${name}`), name);
    }
  });
});
