import { join } from "node:path";
import { SpeechError } from "../errors.js";
import { asFileName } from "./names.js";
import { PendingFile } from "./pending-file.js";
import type { Sink } from "./sink.js";

const HEADER_BYTES = 58;
const IEEE_FLOAT = 3;

export const isWavName = (path: string): boolean => /\.wav$/i.test(path);

/** Writes each row's samples to `out`, or to `out/ID.wav` if that is a folder. Each file appears as soon as it is whole. */
export function wavSink(out: string, sampleRate: number): Sink {
  let written = false;
  return {
    async write({ id, data }) {
      if (!(data instanceof Float32Array)) return;
      const file = await PendingFile.create(isWavName(out) ? out : join(out, `${asFileName(id)}.wav`));
      try {
        await file.append(header(file.path, data.length, sampleRate));
        await file.append(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
        await file.seal();
        await file.publish();
        written = true;
      } finally {
        await file.discard();
      }
    },
    destinations: () => [],
    commit: async () => (written ? [out] : []),
    discard: async () => {},
  };
}

/** Mono floats, since a decoder's samples may pass 1. */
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
    ...[Buffer.from("data"), uint32(4 * samples)],
  ]);
}
