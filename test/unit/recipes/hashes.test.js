import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeNote } from "../../../dist/io/cache-note.js";
import { hashWeights } from "../../../dist/recipes/fingerprint.js";
import { readEncoder } from "../../support/checkpoints.js";
import { scratch } from "../../support/files.js";
import { BLOCKS, wideModel } from "../../support/wide-model.js";

describe("the hash of large weights", () => {
  it("is noted for their layers, until the file changes in any way", async () => {
    process.env.SPEECHTOK_CACHE = scratch();
    const [folder, notes] = [wideModel(), join(process.env.SPEECHTOK_CACHE, "hashes")];
    const file = join(folder, "model.safetensors");
    const hash = async (layer = BLOCKS) => hashWeights(await readEncoder(folder, layer));
    const letSettle = () => sleep(2100);
    utimesSync(file, 1000, 1000);
    await letSettle();
    const first = await hash();

    const [note] = readdirSync(notes).map((name) => join(notes, name));
    rmSync(note);
    await writeNote(note, "0".repeat(64));
    assert.equal(await hash(), "0".repeat(64));
    assert.notEqual(await hash(1), "0".repeat(64));
    writeFileSync(note, readFileSync(note, "utf8").replace('"0', '"1'));
    assert.equal(await hash(), first);

    const bytes = readFileSync(file);
    bytes[statSync(file).size - 8] ^= 1;
    writeFileSync(file, bytes);
    utimesSync(file, 1000, 1000);
    await letSettle();
    assert.notEqual(await hash(), first);
  });
});
