import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Cursor } from "../../../dist/io/pickle/cursor.js";
import { PyObject } from "../../../dist/io/pickle/python.js";
import { Unpickler } from "../../../dist/io/pickle/reader.js";
import { ByteSource } from "../../../dist/io/source.js";
import { fixture, refuses } from "../../support/checkpoints.js";
import { scratch } from "../../support/files.js";
import { call, pickle } from "../../support/torch-save.js";

const load = (bytes) => new Unpickler(new Cursor(ByteSource.ofBytes("test.pkl", Buffer.from(bytes, "latin1")))).load();

describe("pickle", () => {
  for (const protocol of [2, 3, 4, 5]) {
    it(`reads protocol ${protocol}`, async () => {
      const value = await load(readFileSync(fixture(`pickle/protocol${protocol}.pkl`)));
      const plain = [null, true, false, 0, 255, 65535, -7, 2 ** 40, -(2n ** 70n), 1.5, "naïve", "x".repeat(300)];
      assert.deepEqual(value.get("plain"), plain);
      assert.deepEqual(value.get("tuples"), [[], [1], [1, 2], [1, 2, 3], [1, 2, 3, 4]]);
      assert.deepEqual([...value.get("ordered")].flat(), ["b", 1, "a", 2]);
      assert.equal(value.get("namespace").type, "argparse.Namespace");
      assert.equal(value.get("namespace").state.get("arch"), "wav2vec2");
      assert.equal(value.get("loop")[0], value.get("loop"));
      assert.equal(value.get("__proto__").get("polluted"), true);
      assert.equal(value.polluted ?? {}.polluted, undefined);
    });
  }

  it("records a call and does not make it", async () => {
    const witness = join(scratch(), "witness");
    assert.deepEqual(await load(pickle(call("os", "mkdir", witness))), new PyObject("os.mkdir", [witness]));
    assert.equal(existsSync(witness), false);
  });

  it("reads values that straddle its read window", async () => {
    const items = Array.from({ length: 30_000 }, (_, index) => (index % 2 ? index : `text ${index}`));
    items.push("y".repeat(200_000), "last");
    assert.deepEqual(await load(pickle(items)), items);
  });

  it("gives the event loop turns while it reads a long pickle", async () => {
    let turns = 0;
    let next = setImmediate(function count() {
      turns++;
      next = setImmediate(count);
    });
    await load(`\x80\x02${"N0".repeat(900_000)}N.`).finally(() => clearImmediate(next));
    assert.ok(turns >= 3, `${turns} turns`);
  });

  for (const [limit, bytes] of [
    ["pickle nesting", () => `\x80\x02${"(".repeat(1001)}`],
    ["pickle opcodes", () => `\x80\x02${"N0".repeat(1_000_001)}`],
    ["pickle memo entries", () => `\x80\x04N${"\x94".repeat(1_000_001)}`],
    ["pickled text", () => "\x80\x02X\xff\xff\xff\x7f"],
    ["for an integer", () => "\x80\x02\x8b\xff\xff\xff\x7f"],
  ]) {
    it(`refuses past its limit: ${limit}`, () => refuses(load(bytes()), "invalid", "test.pkl", "limit", limit));
  }

  it("refuses a newer protocol by number", () => refuses(load("\x80\x06N."), "unsupported", "protocol 6"));

  for (const [fault, bytes] of [
    ["stops before its end", "\x80\x02N"],
    ["lacks a value", "\x80\x02\x86."],
    ["never stored", "\x80\x02h\x05."],
    ["never opened", "\x80\x02Nt."],
    ["unknown opcode 0xff", "\x80\x02\xff."],
    ["data outside itself", "\x80\x02NQ."],
  ]) {
    it(`names the fault: ${fault}`, () => refuses(load(bytes), "invalid", fault));
  }
});
