import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { requireEspeak } from "../../support/espeak.js";
import { scratch } from "../../support/files.js";
import { entryOf, sendPart } from "../../support/hub.js";
import { sendFile, sendJson, useLoopback } from "../../support/server.js";
import { CASE, CODES, contents, GOLDEN, voicecraft } from "../../support/voicecraft.js";

const NAME = "speechcolab/gigaspeech";
const COMMIT = "c".repeat(40);
const FILES = new Map(
  ["xs", "s"].flatMap((size) =>
    Object.entries(CASE.dataset).map(([split, path]) => [
      `parquet-data/${size}/${split}-00000-of-00001.parquet`,
      readFileSync(join(GOLDEN, path)),
    ]),
  ),
);

function gatedHub(request, response) {
  const path = request.url.split("?")[0];
  if (path.startsWith(`/api/datasets/${NAME}/revision/`)) return sendJson(response, { id: NAME, sha: COMMIT });
  if (path === `/api/datasets/${NAME}/tree/${COMMIT}`) {
    return sendJson(response, Array.from(FILES, entryOf));
  }
  if (request.headers.authorization !== "Bearer hf_good") {
    return response.writeHead(401, { "x-error-code": "GatedRepo" }).end();
  }
  const bytes = FILES.get(path.split(`/resolve/${COMMIT}/`)[1]);
  if (!sendPart(request, response, bytes)) sendFile(request, response, bytes);
}

describe("voicecraft, with the script's flags alone", () => {
  const serve = useLoopback();
  beforeEach(requireEspeak);

  it("explains the Hub's refusal, and with a token gets that size of GigaSpeech into --download_to", async () => {
    const hub = await serve(gatedHub);
    const env = { HF_ENDPOINT: hub.url, HF_HOME: scratch() };
    const flags = { ...CASE.flags, download_to: scratch() };
    const refused = await voicecraft(flags, { env });
    assert.match(refused.stderr, /gated.*HF_TOKEN/s);
    assert.deepEqual([refused.status, readdirSync(refused.save_dir)], [1, []]);

    const { status, stderr, root } = await voicecraft(flags, { env: { ...env, HF_TOKEN: "hf_good" } });
    assert.equal(status, 3, stderr);
    for (const folder of ["phonemes", CODES]) {
      assert.deepEqual(contents(join(root, folder)), contents(join(GOLDEN, CASE.expected, folder)));
    }
    assert.ok(existsSync(join(flags.download_to, "datasets--speechcolab--gigaspeech")));
    assert.deepEqual(readdirSync(env.HF_HOME), []);
    assert.equal(hub.requests.filter(({ url }) => url.includes("/s/")).length, 0);
  });
});
