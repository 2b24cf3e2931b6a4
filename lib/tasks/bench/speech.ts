import { BUNDLED_CLIP } from "../../core/paths.js";
import type { Utterance } from "../../core/utterance.js";
import { readAudio } from "../../engine/audio.js";

/** Spread like LibriSpeech's, since attention costs more in longer utterances. 120 s in all. */
const SECONDS = [14.2, 3.1, 12.6, 6.4, 15.7, 9.3, 2.2, 13.5, 4.8, 15.1, 11.4, 11.7];

/** Utterances made by repeating the bundled clip. */
export async function* bundledSpeech(): AsyncGenerator<Utterance> {
  const { samples: clip, sampleRate } = await readAudio(BUNDLED_CLIP);
  for (const [ordinal, seconds] of SECONDS.entries()) {
    const samples = new Float32Array(Math.round(seconds * sampleRate));
    for (let start = 0; start < samples.length; start += clip.length) {
      samples.set(clip.subarray(0, samples.length - start), start);
    }
    yield { id: `clip-${ordinal}`, split: "bench", ordinal, source: { samples, sampleRate } };
  }
}
