// An HTTP service that tokenizes uploads. TOKENIZER may hold loadTokenizer's options as JSON.
//
//   node examples/service.js 8000
//   curl --data-binary @examples/speech.flac http://127.0.0.1:8000/
//
// With a codec that can stream, /live takes raw 16-bit samples of one channel, whose rate must be given. It answers
// with a line of JSON for the new frames while the upload goes on.
//
//   TOKENIZER='{"model":"mimi"}' node examples/service.js 8000
//   arecord -f S16_LE -r 48000 -t raw | curl -N -X POST -T . 'http://127.0.0.1:8000/live?sampleRate=48000'

import { once } from "node:events";
import { createServer } from "node:http";
import { loadTokenizer, readAudio } from "speechtok";

const MOST_BYTES = 50e6;
// A small file can hold hours.
const MOST_SECONDS = 600;

const tokenizer = await loadTokenizer(JSON.parse(process.env.TOKENIZER ?? "{}"));

async function answer(request, signal) {
  if (request.method !== "POST") return [405, { error: "POST the bytes of an audio file." }];
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MOST_BYTES) chunks.push(chunk);
  }
  if (size > MOST_BYTES) return [413, { error: `The limit is ${MOST_BYTES} bytes.` }];
  // Bytes, never a string: that would be taken for a path on this machine.
  const audio = await readAudio(Buffer.concat(chunks), {
    sampleRate: tokenizer.sampleRate,
    maxDuration: MOST_SECONDS,
    signal,
  });
  const { tokens, shape, frameRate } = await tokenizer.tokenize(audio, { signal });
  return [200, { tokens: Array.from(tokens), shape, frameRate }];
}

/** The network may cut a sample in two, so an odd byte waits for the next chunk. */
async function* samplesOf(request) {
  let left = Buffer.alloc(0);
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    const bytes = Buffer.concat([left, chunk]);
    left = bytes.subarray(bytes.length & ~1);
    yield Int16Array.from({ length: bytes.length >> 1 }, (_, index) => bytes.readInt16LE(2 * index));
  }
}

/** A client that reads slowly holds up its own upload, and nothing piles up here. */
async function answerLive(request, response, sampleRate, signal) {
  for await (const { tokens, shape } of tokenizer.tokenizeStream(samplesOf(request), { sampleRate, signal })) {
    if (!response.headersSent) response.writeHead(200, { "content-type": "application/jsonl" });
    const hasRoom = response.write(`${JSON.stringify({ tokens: Array.from(tokens), shape })}\n`);
    if (!hasRoom) await once(response, "drain", { signal });
  }
  response.end();
}

// Node would otherwise end a live upload after five minutes.
const server = createServer({ requestTimeout: 0, headersTimeout: 60_000 }, async (request, response) => {
  // A client that hangs up stops its work.
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const send = (status, body) => {
    if (!response.headersSent) response.writeHead(status, { "content-type": "application/json" });
    response.end(`${JSON.stringify(body)}\n`);
  };
  try {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    if (pathname === "/live") await answerLive(request, response, Number(searchParams.get("sampleRate")), gone.signal);
    else send(...(await answer(request, gone.signal)));
  } catch ({ code = "", message }) {
    send(/^(AUDIO_|INVALID_ARGUMENT)/.test(code) ? 400 : 500, { code, error: message });
    request.resume();
  }
});

server.listen(Number(process.argv[2] ?? 8000), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${server.address().port}/`),
);
