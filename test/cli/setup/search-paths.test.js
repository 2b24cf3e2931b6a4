import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { succeed } from "../../support/cli.js";
import { ROOT, scratch } from "../../support/files.js";
import { MODEL, WHOLE } from "../../support/golden.js";

const dynamicEntries = (file, tag) =>
  Array.from(
    execFileSync("readelf", ["--dynamic", file], { encoding: "utf8" }).matchAll(
      RegExp(`\\((?:${tag})\\).*\\[(.*)\\]`, "g"),
    ),
    ([, value]) => value,
  );

describe("the binaries that are built", () => {
  const folder = join(ROOT, "build/Release");
  const binaries = () => readdirSync(folder).map((name) => join(folder, name));

  it("search for libraries in absolute paths only", () => {
    const paths = binaries().flatMap((file) =>
      dynamicEntries(file, "RUNPATH|RPATH").flatMap((list) => list.split(":")),
    );
    assert.ok(paths.length > 0);
    assert.deepEqual(
      paths.filter((path) => !path.startsWith("/")),
      [],
    );
  });

  it("load no library from the working folder", async () => {
    const cwd = scratch();
    const needed = binaries().flatMap((file) => dynamicEntries(file, "NEEDED"));
    assert.ok(needed.includes("libsndfile.so.1"));
    // The loader would refuse any of these, and so fail the run.
    for (const name of [...needed, "libcuda.so.1"]) writeFileSync(join(cwd, name), "not a library");
    await succeed(["tokenize", WHOLE.audio[0], ...MODEL, "--device", "cpu"], { cwd });
  });
});
