import { extname } from "node:path";

const DECODED = "wav wave w64 rf64 flac ogg oga opus mp3 mp2 aif aiff aifc caf au snd sph nist";
/** Listed although they can't be decoded, so that each is set aside with its cure and not passed over. */
const NEEDING_CONVERSION = "m4a m4b aac wma amr wv spx mka mp4 mov mkv webm avi";
const EXTENSIONS = new Set(`${DECODED} ${NEEDING_CONVERSION}`.split(" ").map((name) => `.${name}`));

/** Decides which files of a folder are listed. How one is decoded depends on its content alone. */
export function hasAudioExtension(path: string): boolean {
  return EXTENSIONS.has(extname(path).toLowerCase());
}

export function withoutExtension(path: string): string {
  return path.slice(0, path.length - extname(path).length);
}
