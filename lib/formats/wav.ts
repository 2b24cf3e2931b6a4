import { join } from "node:path";
import { SpeechError } from "../core/index.js";
import { writeWhole } from "../io/pending-file.js";
import { ByteSource } from "../io/source.js";
import { asFileName } from "./names.js";
import type { Row, Sink } from "./sink.js";

/** RIFF's "software" field, naming speechtok. It marks the files that we may overwrite. */
const MARK = Buffer.from("LIST\x16\0\0\0INFOISFT\x0a\0\0\0speechtok\0", "latin1");
const HEADER_BYTES = 58 + MARK.length;
const IEEE_FLOAT = 3;

export const isWavName = (path: string): boolean => /\.wav$/i.test(path);

/** Writes each row's samples to `out`, or to `out/ID.wav` for a folder. Each file appears once it is complete. */
export function wavSink(out: string, sampleRate: number): Sink {
  let written = false;
  const write = async ({ id, data }: Row) => {
    if (!(data instanceof Float32Array)) return;
    const path = isWavName(out) ? out : join(out, `${asFileName(id)}.wav`);
    await refuseRecording(path);
    const samples = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    await writeWhole(path, [header(path, data.length, sampleRate), samples]);
    written = true;
  };
  return {
    admit: () => ({ write }),
    destinations: () => [],
    commit: async () => (written ? [out] : []),
    discard: async () => {},
  };
}

/** Refuses to overwrite a WAV that we did not write, such as the recording that an id is named after. */
async function refuseRecording(path: string): Promise<void> {
  const head = await ByteSource.ofFile(path).then(
    (file) => file.head(HEADER_BYTES),
    () => undefined,
  );
  if (!head?.length || head.includes(MARK)) return;
  const problem = `${path} exists and was not written by decode, so it is left as it is.`;
  throw new SpeechError("OUTPUT_FAILED", `${problem} Choose another --out.`);
}

/** The header of a mono float32 WAV. Floats are used since a decoder's samples may exceed 1. */
function header(path: string, samples: number, sampleRate: number): Buffer {
  const riffBytes = HEADER_BYTES - 8 + 4 * samples;
  if (riffBytes >= 2 ** 32)
    throw new SpeechError("OUTPUT_FAILED", `${path} would pass the 4 GiB that a WAV file holds. Decode fewer frames.`);
  const uint16 = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
  const uint32 = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
  const format = [uint16(IEEE_FLOAT, 1), uint32(sampleRate, 4 * sampleRate), uint16(4, 32, 0)];
  return Buffer.concat([
    ...[Buffer.from("RIFF"), uint32(riffBytes), Buffer.from("WAVE")],
    ...[Buffer.from("fmt "), uint32(18), ...format],
    ...[Buffer.from("fact"), uint32(4, samples)],
    MARK,
    ...[Buffer.from("data"), uint32(4 * samples)],
  ]);
}
