import { type DeferredAudio, SpeechError } from "../../core/index.js";
import { openBytes } from "../parquet/file.js";

/** kaldiio, which ESPnet uses, writes this word, then how many bytes the length takes, the length, and an audio file. */
const KALDIIO = "AUDIO";
const HEADER_BYTES = 12;

/** An audio file inside a Kaldi archive. Its length comes from what lies at the offset, as the list does not give one. */
export function arkAudio(path: string, offset: number): DeferredAudio {
  const place = `${path}:${offset}`;
  return {
    place,
    async load() {
      const { size, read } = await openBytes(path);
      const header = Buffer.from(offset + HEADER_BYTES <= size ? await read(offset, HEADER_BYTES) : []);
      const starts = (word: string) => header.toString("latin1", 0, word.length) === word;
      if (starts("RIFF")) return { path, offset, length: 8 + header.readUInt32LE(4) };
      const width = header[KALDIIO.length] ?? 0;
      const lengthAt = KALDIIO.length + 1;
      if (starts(KALDIIO) && width >= 1 && lengthAt + width <= HEADER_BYTES) {
        return { path, offset: offset + lengthAt + width, length: header.readUIntLE(lengthAt, width) };
      }
      const cure = "Check the offset, and name audio, not features.";
      throw new SpeechError("AUDIO_UNREADABLE", `${place}: No WAV file starts there, nor audio from kaldiio. ${cure}`);
    },
  };
}
