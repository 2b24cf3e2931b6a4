import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { succeed } from "../../support/cli.js";
import { namesIn } from "../../support/drop-ins.js";
import { golden, scratch } from "../../support/files.js";
import { assertClose } from "../../support/golden.js";
import { readNpy } from "../../support/npy.js";

const HEADER_BYTES = 128;

describe("the commands that the original scripts were run with", () => {
  for (const name of namesIn(golden()).filter((name) => existsSync(golden(name, "upstream")))) {
    it(`give the files of ${name}/upstream, and no others`, async () => {
      const cwd = scratch();
      for (const part of [name, "audio", "test.tsv"]) {
        cpSync(golden(part), join(cwd, part), { recursive: true, filter: (path) => basename(path) !== "upstream" });
      }
      for (const { program, args } of JSON.parse(readFileSync(golden(name, "case.json"), "utf8")).upstreamRuns) {
        const command = basename(program, ".py").replaceAll("_", "-");
        if (command !== "learn-kmeans") await succeed([command, ...args], { cwd });
      }

      assert.deepEqual(namesIn(cwd, name, "upstream"), namesIn(golden(name, "upstream")));
      for (const file of namesIn(cwd, name, "upstream")) {
        const paths = [join(cwd, name, "upstream", file), golden(name, "upstream", file)];
        const isArray = file.endsWith(".npy");
        assert.equal(
          ...paths.map((path) => readFileSync(path).toString("latin1", 0, isArray ? HEADER_BYTES : undefined)),
          file,
        );
        if (isArray) assertClose(...paths.map((path) => readNpy(path).data));
      }
    });
  }
});
