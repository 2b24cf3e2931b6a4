import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { Selection } from "../../../dist/families/common/selection.js";
import { openContainer } from "../../../dist/io/container.js";
import { locate } from "../../../dist/io/tensor.js";
import { stateDict } from "../../../dist/io/torch/tensors.js";
import { digest, expected, fixture, refuses, valuesOf, zipOf } from "../../support/checkpoints.js";
import { saved } from "../../support/files.js";
import { pickle, tensor, torchSave } from "../../support/torch-save.js";

const weightsOf = async (path) => stateDict(path, (await openContainer(path)).root);
const find = async (path, name) => locate(path, name, (await weightsOf(path)).get(name));

/** Python's ZIP64 fixture with a hole before its first member, so that every offset is past 4 GB. */
function movedPast4GB() {
  const hole = 5n * 2n ** 30n;
  const zip = readFileSync(fixture("torch/zip64.pt"));
  const shift = (at) => zip.writeBigUInt64LE(zip.readBigUInt64LE(at) + hole, at);
  const end = zip.lastIndexOf("PK\x06\x06");
  const directory = Number(zip.readBigUInt64LE(end + 48));
  for (let at = directory; at < end; ) {
    const next = at + 46 + zip.readUInt16LE(at + 28) + zip.readUInt16LE(at + 30);
    // The first member is at offset 0, which needs no ZIP64 field: it stays where it is.
    if (at > directory) shift(next - 8);
    at = next;
  }
  shift(end + 48);
  shift(zip.lastIndexOf("PK\x06\x07") + 8);
  const path = saved("large.pt", zip.subarray(0, zip.indexOf("PK\x03\x04", 4)));
  const file = openSync(path, "r+");
  writeSync(file, zip, 0, zip.length, Number(hole));
  closeSync(file);
  return path;
}

describe("torch.save containers", () => {
  for (const name of ["zip", "zip-protocol5", "zip64", "no-crc", "deflated", "legacy", "legacy-protocol4"]) {
    it(`finds every float type and view in ${name}.pt`, async () => {
      const path = fixture(`torch/${name}.pt`);
      for (const [key, values] of Object.entries(expected.torch)) {
        const ref = await find(path, key);
        assert.equal(await digest(ref), values, key);
        assert.ok(name === "deflated" ? ref.source instanceof Uint8Array : ref.source === path);
      }
    });
  }

  it("finds tensors past 4 GB", async () => {
    const ref = await find(movedPast4GB(), "window");
    assert.ok(ref.byteOffset > 2 ** 32);
    assert.equal(await digest(ref), expected.torch.window);
  });

  it("inflates a storage once for all its views", async () => {
    const path = fixture("torch/deflated.pt");
    const weights = await weightsOf(path);
    const [whole, window] = await Promise.all(["whole", "window"].map((key) => locate(path, key, weights.get(key))));
    assert.equal(whole.source, window.source);
  });

  it("refuses integers, and tensors that declare more than they store", async () => {
    const path = fixture("torch/zip.pt");
    await refuses(find(path, "steps"), "unsupported", "steps as int64");
    await refuses(find(path, "expanded"), "invalid", "more elements than it stores");
    await refuses(find(path, "enormous"), "invalid", "limit", "elements in enormous");
  });

  it("takes a tensor that ends on its storage's last element, and none that goes further", async () => {
    const findIn = (w) => find(torchSave({ w }), "w");
    assert.deepEqual([...(await valuesOf(await findIn(tensor([2], { offset: 1022 }))))], [1022, 1023]);
    await refuses(findIn(tensor([2], { offset: 1023 })), "invalid", "w lacks its last 4 bytes");
    await refuses(findIn(tensor([2], { strides: [1024] })), "invalid", "w lacks");
    await refuses(findIn(tensor([2], { strides: [-1] })), "invalid", "strides");
    await refuses(findIn(tensor([2], { strides: [1, 1] })), "invalid", "strides");
    await refuses(findIn(tensor([2], { elements: 1025 })), "invalid", 'storage "0" lacks');
    await refuses(findIn(tensor([2], { key: "../../other" })), "invalid", "is missing");
  });

  it("allows tied weights, but not a small file that stands for a huge model", async () => {
    const path = torchSave({ w: tensor([8, 8]) });
    const selection = new Selection(path, await weightsOf(path));
    for (let use = 0; use < 64; use++) selection.take(`use${use}`, "w", [8, 8]);
    assert.equal(Object.keys(await selection.locate()).length, 64);
    selection.take("once more", "w", [8, 8]);
    await refuses(selection.locate(), "invalid", "limit of 64 uses");
  });

  it("reads a zip with stray bytes after its end, as PyTorch does", async () => {
    const padded = saved("padded.pt", Buffer.concat([readFileSync(fixture("torch/zip.pt")), Buffer.alloc(100)]));
    assert.deepEqual(
      [...(await openContainer(padded)).root.keys()],
      [...(await openContainer(fixture("torch/zip.pt"))).root.keys()],
    );
  });

  it("notices a changed byte in data.pkl", async () => {
    const bytes = readFileSync(fixture("torch/zip.pt"));
    bytes.write("W", bytes.indexOf("whole"));
    await refuses(openContainer(saved("changed.pt", bytes)), "invalid", "data.pkl", "checksum");
  });

  it("notices bytes inserted among a legacy file's storages", async () => {
    const bytes = readFileSync(fixture("torch/legacy.pt"));
    const storagesAt = bytes.lastIndexOf("e.") + 2;
    const path = saved(
      "shifted.pt",
      Buffer.concat([bytes.subarray(0, storagesAt), Buffer.of(13), bytes.subarray(storagesAt)]),
    );
    await refuses(find(path, "whole"), "invalid", "not where it should be");
  });

  it("refuses big-endian weights", async () => {
    await refuses(openContainer(torchSave({}, { byteorder: "big" })), "unsupported", "big-endian");
  });

  it("refuses a member that would inflate past the limit, or past its stated size", async () => {
    const zip = zipOf({ "archive/data.pkl": pickle("x".repeat(10_000)) }, { compress: true });
    const stating = (size) => {
      zip.writeUInt32LE(size, zip.lastIndexOf("PK\x01\x02") + 24);
      return openContainer(saved("stated.pt", zip));
    };
    await refuses(stating(2 ** 30), "invalid", "limit", "one compressed part");
    await refuses(stating(100), "invalid", "cannot be unpacked");
  });
});
