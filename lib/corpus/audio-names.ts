import { extname } from "node:path";

const DECODED = "wav wave w64 rf64 flac ogg oga opus mp3 mp2 aif aiff aifc caf au snd sph nist";
/** These are listed even if ffmpeg is missing, so that each file fails with advice and is not silently skipped. */
const NEEDING_FFMPEG = "m4a m4b aac wma amr wv wv1 wv2 spx mka mp4 m4v mov 3gp mkv webm avi flv wmv mpg mpeg";
const EXTENSIONS = new Set(`${DECODED} ${NEEDING_FFMPEG}`.split(" ").map((name) => `.${name}`));

/** Decides which files of a folder are listed. How one is decoded depends on its content alone. */
export function hasAudioExtension(path: string): boolean {
  const dot = path.lastIndexOf(".");
  if (dot < 1 || path[dot - 1] === "/") return false;
  const extension = path.slice(dot);
  return EXTENSIONS.has(extension) || EXTENSIONS.has(extension.toLowerCase());
}

export function withoutExtension(path: string): string {
  return path.slice(0, path.length - extname(path).length);
}

/** The bytes of a member of an uncompressed archive: `a.zip:offset:length`. */
export const IN_RANGE = /^(.+\.(?:zip|tar)):(\d{1,15}):(\d{1,15})$/is;
/** An offset in a Kaldi or ESPnet archive: `a.ark:offset`. */
export const IN_ARK = /^(.+\.ark):(\d{1,15})$/s;
/** A member of a tar file: `a.tar:name`, with `::`, `#` or `/` in place of the colon too. */
export const IN_TAR = /^(.+?\.tar)(::?|#|\/)(?:\.\/)?(.+)$/s;

/** Whether a cell's text alone shows that it names audio. */
export function namesAudio(text: string): boolean {
  return hasAudioExtension(text) || IN_RANGE.test(text) || IN_ARK.test(text);
}
