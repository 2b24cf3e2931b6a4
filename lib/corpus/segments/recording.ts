import { type Audio, placeOf, type Samples, SpeechError } from "../../core/index.js";
import { readChannels } from "../../engine/audio.js";

export interface Track {
  source: Audio;
  /** The channels to average, counted from 0. The default is all of them. */
  channels?: readonly number[];
  /** How many channels it stands for, where there are several tracks. */
  weight?: number;
}

/** What segments are cut from: a file, or the mean of several that hold a channel or more each. */
export class Recording {
  readonly place: string;
  /** The cache key. Recordings with equal keys have the same samples. */
  readonly key: unknown;
  /** The path of the first track, if that is a file. */
  readonly origin?: string;

  constructor(private readonly tracks: readonly Track[]) {
    const name = ({ source, channels }: Track) =>
      `${placeOf(source) ?? "The audio"}${channels ? `, channel ${channels.join("+")}` : ""}`;
    this.place = tracks.length === 1 && tracks[0] ? name(tracks[0]) : tracks.map(name).join(" and ");
    const source = tracks[0]?.source ?? "";
    this.key = placeOf(source) === undefined ? source : this.place;
    this.origin = typeof source === "string" ? source : "path" in source ? source.path : undefined;
  }

  /** Undefined if it is the mean of several files. */
  get soleTrack(): Track | undefined {
    return this.tracks.length === 1 ? this.tracks[0] : undefined;
  }

  /** Decodes at the original sample rate, because toolkits cut first and then resample each segment. */
  async decode(signal?: AbortSignal): Promise<Samples> {
    let mean: Samples = { samples: new Float32Array(), sampleRate: 0 };
    let total = 0;
    for (const { source, channels, weight = 1 } of this.tracks) {
      const next = await readChannels(source, channels, signal);
      if (total > 0 && next.sampleRate !== mean.sampleRate) {
        const problem = "The channels differ in sample rate.";
        throw new SpeechError("AUDIO_UNREADABLE", `${this.place}: ${problem} Resample them to one.`);
      }
      mean = total === 0 ? next : { ...mean, samples: mix(mean.samples, total, next.samples, weight) };
      total += weight;
    }
    return mean;
  }
}

/** Writes the weighted mean into the longer array. The shorter one is padded with silence, as in Lhotse. */
function mix(a: Float32Array, weightOfA: number, b: Float32Array, weightOfB: number): Float32Array {
  const out = a.length >= b.length ? a : b;
  for (let index = 0; index < out.length; index++) {
    out[index] = ((a[index] ?? 0) * weightOfA + (b[index] ?? 0) * weightOfB) / (weightOfA + weightOfB);
  }
  return out;
}
