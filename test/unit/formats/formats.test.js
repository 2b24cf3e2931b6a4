import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { open as openFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import yauzl from "yauzl";
import { ZipWriter } from "../../../dist/io/zip-writer.js";
import { golden, scratch } from "../../support/files.js";
import { readNpy, readNpz } from "../../support/npy.js";
import { FEATURES, namesIn, RECIPE, row, TWO_CODEBOOKS, textOf, writeAll } from "../../support/output.js";

const ROWS = [row("a", [1, 2, 3, 4]), row("bad"), row("c", [5, 6])];
const featureRow = (id, values) => ({ id, split: "train", data: Float32Array.from(values) });

async function written(name, rows, options) {
  const folder = scratch();
  assert.deepEqual(await writeAll(join(folder, name), rows, options), [join(folder, name)]);
  return { folder, path: join(folder, name) };
}

async function zipEntries(path) {
  const zip = await promisify(yauzl.open)(path);
  const entries = [];
  await new Promise((resolve, reject) => {
    zip.on("entry", (entry) => entries.push(entry));
    zip.on("end", resolve).on("error", reject);
  });
  return entries;
}

describe("output formats", () => {
  describe(".jsonl", () => {
    it("leaves out rows that were set aside, and has no sidecars", async () => {
      const { folder, path } = await written("x.jsonl", ROWS);
      assert.equal(textOf(path), '{"id":"a","tokens":[1,2,3,4]}\n{"id":"c","tokens":[5,6]}\n');
      assert.deepEqual(namesIn(folder), ["x.jsonl"]);
    });

    it("has a list per codebook", async () => {
      const { path } = await written("x.jsonl", [row('é"\n', [1, 2, 3, 4])], { layout: TWO_CODEBOOKS });
      assert.equal(textOf(path), '{"id":"é\\"\\n","tokens":[[1,2],[3,4]]}\n');
    });
  });

  describe(".km", () => {
    it("keeps an empty line for a row that was set aside, with ids and recipe beside it", async () => {
      const { folder, path } = await written("x.km", ROWS);
      assert.deepEqual(namesIn(folder), ["x.ids", "x.km", "x.recipe.json"]);
      assert.equal(textOf(path), "1 2 3 4\n\n5 6\n");
      assert.equal(textOf(folder, "x.ids"), "a\nbad\nc\n");
      assert.deepEqual(JSON.parse(textOf(folder, "x.recipe.json")), RECIPE);
    });

    it("keeps any id on one line", async () => {
      const ids = ["two\nlines", "cr\r", "next\u0085line\u2028", '"quoted"', "plain é\\n"];
      const { folder } = await written(
        "x.km",
        ids.map((id) => row(id, [1])),
      );
      const lines = textOf(folder, "x.ids").split(/[\n\r\u0085\u2028]/);
      const read = lines.map((line) => (line.startsWith('"') ? JSON.parse(line) : line));
      assert.deepEqual(read, [...ids, ""]);
    });

    it("refuses several codebooks", async () => {
      const message = /one codebook.*has 2.*\.npz/;
      await assert.rejects(written("x.km", [], { layout: TWO_CODEBOOKS }), { code: "INVALID_ARGUMENT", message });
    });
  });

  describe(".npy", () => {
    it("stacks features under fairseq's header, with their lengths", async () => {
      const rows = [featureRow("a", [1, 2, 3, 4]), row("bad"), featureRow("c", [0.5, 6])];
      const { folder, path } = await written("x.npy", rows, { layout: FEATURES });
      const header = "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }".padEnd(117);
      assert.equal(readFileSync(path).toString("latin1", 0, 128), `\x93NUMPY\x01\x00v\x00${header}\n`);
      assert.deepEqual(readNpy(path).data, Float32Array.of(1, 2, 3, 4, 0.5, 6));
      assert.equal(textOf(folder, "x.len"), "2\n0\n1\n");
      assert.deepEqual(namesIn(folder), ["x.ids", "x.len", "x.npy", "x.recipe.json"]);
    });

    it("stacks tokens, a row per frame", async () => {
      const one = await written("x.npy", ROWS);
      assert.deepEqual(readNpy(one.path), { dtype: "<i8", shape: [6], data: [1, 2, 3, 4, 5, 6] });
      const two = await written("x.npy", ROWS, { layout: TWO_CODEBOOKS });
      assert.deepEqual(readNpy(two.path), { dtype: "<i8", shape: [3, 2], data: [1, 3, 2, 4, 5, 6] });
      assert.equal(textOf(two.folder, "x.len"), "2\n0\n1\n");
    });
  });

  describe(".npz", () => {
    for (const [name, layout] of [["tokens.npz"], ["features.npz", { kind: "features", width: 48 }]]) {
      it(`holds the same members as NumPy's own ${name}`, async () => {
        const original = golden("data2vec-repcodec", name);
        const rows = (await readNpz(original)).map(({ name, data }) => (layout ? featureRow : row)(name, data));
        const { path } = await written(name, rows, layout && { layout });
        const summary = async (zip) => (await zipEntries(zip)).map((e) => [e.fileName, e.uncompressedSize, e.crc32]);
        assert.deepEqual(await summary(path), await summary(original));
        assert.ok((await zipEntries(path)).every((entry) => entry.compressionMethod === 0));
      });
    }

    it("gives a row that was set aside the shape of the others, with no frames", async () => {
      const shapes = async (rows, options) => {
        return (await readNpz((await written("x.npz", rows, options)).path)).map(({ shape }) => shape.join("x"));
      };
      assert.deepEqual(await shapes(ROWS), ["4", "0", "2"]);
      assert.deepEqual(await shapes(ROWS, { layout: TWO_CODEBOOKS }), ["2x2", "2x0", "2x1"]);
      assert.deepEqual(await shapes([row("bad")], { layout: FEATURES }), ["0x2"]);
    });

    it("gives back rows of any size, in the same bytes every time", async () => {
      const size = fc.oneof(fc.nat(50), fc.integer({ min: 60_000, max: 70_000 }));
      const property = fc.asyncProperty(fc.array(size, { maxLength: 6 }), async (sizes) => {
        // Views that start inside their buffer.
        const rows = sizes.map((size, index) => {
          const data = Float32Array.from({ length: size + 1 }, (_, at) => at + index).subarray(1);
          return { id: `${index}`, split: "train", data };
        });
        const write = async () => (await written("x.npz", rows, { layout: { kind: "features", width: 1 } })).path;
        const path = await write();
        const read = (await readNpz(path)).map(({ name, data }) => [name, data]);
        assert.deepEqual(
          read,
          rows.map(({ id, data }) => [`arr_${id}`, data]),
        );
        assert.ok(readFileSync(path).equals(readFileSync(await write())));
      });
      await fc.assert(property, { seed: 1, numRuns: 10, examples: [[[1_100_000, 3]]] });
    });

    it("holds more than 65,535 arrays", async () => {
      const rows = Array.from({ length: 66_000 }, (_, index) => row(`${index}`, [index]));
      const entries = await zipEntries((await written("x.npz", rows)).path);
      assert.deepEqual([entries.length, entries.at(-1).fileName], [66_000, "arr_65999.npy"]);
    });

    it("holds more than 4 GB", async () => {
      // The bulk is left as a hole in the file, which costs neither time nor disk.
      const path = join(scratch(), "large.zip");
      const handle = await openFile(path, "w");
      const large = 5 * 2 ** 30;
      const target = {
        size: 0,
        overwrite: (position, bytes) => handle.write(bytes, 0, bytes.length, position),
        async append(bytes) {
          await this.overwrite(this.size, bytes);
          this.size += bytes.length;
        },
      };
      const zip = new ZipWriter(target, (index) => `member${index}`);
      await zip.add(large, []);
      target.size += large;
      await zip.add(4, [Buffer.from("last")]);
      await zip.finish();

      const [first, last] = await zipEntries(path);
      await handle.close();
      assert.deepEqual([first.uncompressedSize, last.uncompressedSize], [large, 4]);
      assert.equal(last.relativeOffsetOfLocalHeader, 30 + "member0".length + 20 + large);
      assert.equal(statSync(path).size, target.size);
    });
  });
});
