// Measures the memory of examples/service.js over 10,000 uploads, 50 at a time, a tenth of them bad or abandoned.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { WHOLE } from "../test/support/golden.js";
import { wavBytes } from "../test/support/wav.js";

const CALLS = 10_000;
const AT_ONCE = 50;

const service = spawn(process.execPath, [fileURLToPath(new URL("../examples/service.js", import.meta.url)), "0"], {
  env: { ...process.env, TOKENIZER: JSON.stringify(WHOLE.options) },
  stdio: ["ignore", "pipe", "inherit"],
});
const url = String(await once(service.stdout, "data")).trim();
const megabytes = () => Math.round(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${service.pid}/status`, "utf8"))[1] / 977);
const speech = Float32Array.from({ length: 16_000 }, (_, index) => Math.sin(index / 9) / 2);
const outcomes = {};
const memory = {};
let next = 0;

async function upload(call) {
  const body = call % 20 === 0 ? "not audio" : wavBytes(speech.subarray(0, 2000 + ((call * 7919) % 14_000)));
  const signal = call % 20 === 10 ? AbortSignal.timeout(5) : undefined;
  const sent = request(url, { method: "POST", signal }).on("error", () => {});
  const [response] = await once(sent.end(body), "response");
  await text(response);
  return response.statusCode;
}

async function client() {
  for (let call = ++next; call <= CALLS; call = ++next) {
    const outcome = await upload(call).catch(({ name }) => name);
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    if (call % 2000 === 0) memory[call] = megabytes();
  }
}

await Promise.all(Array.from({ length: AT_ONCE }, client)).finally(() => service.kill());
console.log(JSON.stringify({ outcomes, megabytesByCall: memory }));
