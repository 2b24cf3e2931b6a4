import assert from "node:assert/strict";
import { loadTokenizer } from "../../dist/index.js";
import { expectedTokens, WHOLE } from "../support/golden.js";

describe("several devices", () => {
  for (const device of ["cpu,cpu", "all"]) {
    it(`--device ${device} gives the tokens of one, in order`, async () => {
      const tokenizer = await loadTokenizer({ ...WHOLE.options, device, quiet: true });
      const expected = await expectedTokens();
      const actual = [];
      for await (const { tokens } of tokenizer.tokenizeAll(Array(10).fill(WHOLE.audio).flat()))
        actual.push([...tokens]);
      await tokenizer.close();
      assert.deepEqual(actual, Array(10).fill(expected).flat());
      assert.match(tokenizer.device, device === "all" ? /^(cpu|cuda:0(,cuda:\d+)*)$/ : /^cpu,cpu$/);
    });
  }
});
