// An HTTP service that tokenizes uploads. TOKENIZER may hold loadTokenizer's options as JSON.
//
//   node examples/service.js 8000
//   curl --data-binary @examples/speech.flac http://127.0.0.1:8000/

import { createServer } from "node:http";
import { loadTokenizer, readAudio } from "speechtok";

const MOST_BYTES = 50e6;
// A small file can hold hours, and calls are served in order of arrival.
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

const server = createServer(async (request, response) => {
  // A client that hangs up stops its work.
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const [status, body] = await answer(request, gone.signal).catch(({ code, message }) => [
    code?.startsWith("AUDIO_") ? 400 : 500,
    { code, error: message },
  ]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});

server.listen(Number(process.argv[2] ?? 8000), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${server.address().port}/`),
);
