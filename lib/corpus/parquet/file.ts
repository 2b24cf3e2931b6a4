import { open, stat } from "node:fs/promises";
import { messageOf, type ReadyAudio, SpeechError, systemCodeOf } from "../../core/index.js";

/** Reads exactly `length` bytes into a new array, or throws. */
export type ReadBytes = (offset: number, length: number) => Promise<Uint8Array>;

/** A Parquet or Arrow file, on a disk or still to be downloaded. */
export interface ParquetFile {
  /** How messages name it. */
  place: string;
  /** Its path, if it is the user's own file. */
  origin?: string;
  /** A hash of its content, if that is known without reading it. */
  digest?: string;
  size: number;
  /** Reads the footer and the labels. It downloads only the bytes that it is asked for, if the server allows. */
  peek: ReadBytes;
  /** Returns a reader for the audio. It first downloads the whole file, if need be. */
  fetch(signal?: AbortSignal): Promise<ReadBytes>;
  /** Finds the audio that a row names. */
  locate(path: string, signal?: AbortSignal): Promise<ReadyAudio>;
}

export function hasParquetExtension(path: string): boolean {
  return /\.parquet$/i.test(path);
}

/** Each read opens the file anew, because nothing tells when the last row's audio has been asked for. */
export async function openBytes(path: string): Promise<{ size: number; read: ReadBytes }> {
  const unreadable = (cause: unknown) => {
    const code = systemCodeOf(cause) === "ENOENT" ? "AUDIO_NOT_FOUND" : "AUDIO_UNREADABLE";
    throw new SpeechError(code, `${path}: The file can't be read (${messageOf(cause)}).`, { cause });
  };
  const listed = await stat(path).catch(unreadable);
  if (!listed.isFile()) unreadable("it is not a regular file");
  const read: ReadBytes = async (offset, length) => {
    requireInside(offset, length, listed.size);
    const file = await open(path).catch(unreadable);
    try {
      const { size, mtimeMs } = await file.stat();
      if (size !== listed.size || mtimeMs !== listed.mtimeMs) throw new Error("it has changed since it was listed");
      const bytes = new Uint8Array(length);
      for (let done = 0; done < length; ) {
        const { bytesRead } = await file.read(bytes, done, length - done, offset + done);
        if (bytesRead === 0) throw new Error("it ends early");
        done += bytesRead;
      }
      return bytes;
    } catch (cause) {
      return unreadable(cause);
    } finally {
      await file.close();
    }
  };
  return { size: listed.size, read };
}

export function requireInside(offset: number, length: number, size: number): void {
  const whole = Number.isSafeInteger(offset) && Number.isSafeInteger(length);
  if (!whole || offset < 0 || length < 0 || offset + length > size) throw new Error("a part of it is out of bounds");
}

/** Reports anything that the decoders throw as damage to the file. A `SpeechError` is returned unchanged. */
export function asDamage(place: string, cause: unknown, format = "Parquet"): SpeechError {
  if (cause instanceof SpeechError) return cause;
  const message = `${place}: The ${format} data is damaged (${messageOf(cause)}). Download or write the file again.`;
  return new SpeechError("AUDIO_DAMAGED", message, { cause });
}

export function overLimit(place: string, what: string, limit: number): SpeechError {
  const cure = "Write the file again with smaller row groups, such as row_group_size=100.";
  return new SpeechError("AUDIO_UNREADABLE", `${place}: ${what} is over the limit of ${limit / 2 ** 20} MiB. ${cure}`);
}
