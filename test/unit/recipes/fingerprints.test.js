// A store takes more rows only from a model with its fingerprint, so no release may change one.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { recipeOf } from "../../../dist/recipes/recipe.js";
import { resolveModel } from "../../../dist/recipes/resolve.js";
import { fixtures } from "../../support/files.js";
import { FINGERPRINTED } from "../../support/fingerprinted.js";

const PINNED = JSON.parse(readFileSync(fixtures("fingerprints.json"), "utf8"));

describe("a model's fingerprint", () => {
  for (const [name, options] of Object.entries(FINGERPRINTED)) {
    it(`is the pinned one for ${name}`, async () => {
      const fingerprintOf = async (how) => (await recipeOf(await resolveModel(options, how))).fingerprint;
      const { whole, features } = PINNED[name];
      assert.equal(await fingerprintOf({}), whole);
      // An export of a whole tokenizer has no features.
      if (features) assert.equal(await fingerprintOf({ only: "encoder" }), features);
    });
  }
});
