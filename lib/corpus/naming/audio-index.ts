import { basename, join } from "node:path";
import { quote, SpeechError } from "../../core/index.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import { StringMap } from "../string-map.js";
import { walk } from "../walk.js";

const SETTLE_EVERY = 4096;

/** Finds the audio files under a folder by id, which is a file's name or its path from there, without the extension. */
export class AudioIndex {
  /** The path of each id, or its first two with a NUL between them. */
  readonly #paths = new StringMap();

  private constructor(private readonly root: string) {}

  static async of(root: string): Promise<AudioIndex> {
    const index = new AudioIndex(root);
    let count = 0;
    for await (const { relative, error } of walk(root, { enter: () => true, onSkipped() {} })) {
      if (error || !hasAudioExtension(relative)) continue;
      const id = withoutExtension(relative);
      for (const key of new Set([id, basename(id)])) {
        const [earlier, second] = index.#paths.get(key)?.split("\0") ?? [];
        if (second === undefined) index.#paths.set(key, earlier === undefined ? relative : `${earlier}\0${relative}`);
      }
      if (++count % SETTLE_EVERY === 0) await index.#paths.settle();
    }
    return index;
  }

  find(id: string): string | SpeechError {
    const [path, other] = this.#paths.get(hasAudioExtension(id) ? withoutExtension(id) : id)?.split("\0") ?? [];
    if (path !== undefined && other === undefined) return join(this.root, path);
    const problem =
      path === undefined
        ? `No audio file under ${this.root} is named ${quote(id)}. Name the audio's folder with --audio-root, or the column of paths with --columns audio=NAME.`
        : `Under ${this.root}, both ${path} and ${other} are named ${quote(id)}. Name the folder of one with --audio-root.`;
    return new SpeechError("AUDIO_NOT_FOUND", problem);
  }
}
