import assert from "node:assert/strict";
import { runScript } from "../../support/cli.js";
import { checkNamed, expectedTokens } from "../../support/golden.js";
import { withStandIn } from "../../support/stand-in.js";

describe("a stream on the stand-in device", function () {
  // Whichever test comes first builds the device.
  this.timeout(900_000);

  for (const check of ["mimi-hf #1", "encodec-hf #1", "dac-hf #1", "snac #1"].map(checkNamed)) {
    it(`${check.name}: gives the original's codes`, async () => {
      const script = `
        const tokenizer = await speechtok.loadTokenizer(${JSON.stringify({ ...check.options, device: "cuda" })});
        const { samples } = await speechtok.readAudio(${JSON.stringify(check.audio[0])}, { sampleRate: tokenizer.sampleRate });
        async function* pieces() {
          for (let first = 0; first < samples.length; first += 3001) {
            yield samples.subarray(first, first + 3001);
            await new Promise((resolve) => setTimeout(resolve, 15));
          }
        }
        const rows = [];
        for await (const { tokens, shape: [count, frames] } of tokenizer.tokenizeStream(pieces())) {
          for (let row = 0; row < count; row++) (rows[row] ??= []).push(...tokens.subarray(row * frames, (row + 1) * frames));
        }
        console.log(JSON.stringify(rows.flat()));`;
      const { status, stdout, stderr } = await withStandIn((env) => runScript(script, { env }));
      assert.equal(status, 0, stderr);
      assert.deepEqual(JSON.parse(stdout), (await expectedTokens(check))[0]);
    });
  }
});
