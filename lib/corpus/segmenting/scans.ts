// Finds where one recording is cut. That takes a pass over all of it, before any segment is listed. So a recording that
// is damaged anywhere gives no rows at all, and its cuts can be remembered for a rerun.

import { hash } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { type Audio, digestOf, placeOf, type Utterance } from "../../core/index.js";
import { scanAudio } from "../../engine/long-audio.js";
import type { ModelSpec } from "../../engine/spec.js";
import { readSafetensors } from "../../io/safetensors.js";
import { ByteSource } from "../../io/source.js";
import { locate } from "../../io/tensor.js";
import type { DownloadProgress } from "../../net/download.js";
import { vadWeights } from "../../setup/vad-weights.js";
import type { Track } from "../segments/recording.js";
import type { Segmenting } from "./settings.js";
import { evenSpans, joinSpans, type Span, speechSpans, VAD_RATE } from "./spans.js";

/** In samples at the recording's own rate. With subtitles there are no spans, since those are read afresh each time. */
export interface Cuts {
  rate: number;
  length: number;
  spans: Span[];
}

/** Keeps cuts from one run to the next. */
export interface CutMemory {
  get(key: string): Cuts | undefined;
  set(key: string, cuts: Cuts): void;
}

export interface ScanListeners {
  cutMemory?: CutMemory;
  /** Called now and then with the seconds of audio that have been scanned since the last call. */
  onScanned?(seconds: number): void;
  onDownload?: DownloadProgress;
}

export class Scanner {
  #vad?: Promise<ModelSpec>;

  constructor(
    private readonly how: Segmenting,
    private readonly listeners: ScanListeners,
    private readonly signal: AbortSignal,
  ) {}

  async cutsOf(input: Utterance, { source, channels }: Track): Promise<Cuts> {
    const { how, signal } = this;
    const { cutMemory, onScanned, onDownload } = this.listeners;
    const key = cutMemory && keyOf(input, how);
    const known = key && cutMemory.get(key);
    if (known) return known;
    if (how.by === "vad") this.#vad ??= vadWeights(onDownload).then(describeVad);
    const scan = await scanAudio(source, { channels, vad: await this.#vad, signal, onProgress: onScanned });
    const { sampleRate: rate, length, probabilities, vadLength } = scan;
    let spans = how.by === "length" ? evenSpans(length, rate, how.seconds) : [];
    if (how.by === "vad") {
      const speech = speechSpans(probabilities, vadLength, how.maxSegment);
      const atOwnRate = (sample: number) =>
        sample === vadLength ? length : Math.min(length, Math.round((sample * rate) / VAD_RATE));
      spans = joinSpans(speech, how.joinPauses * VAD_RATE, how.maxSegment * VAD_RATE).map(([first, end]) => [
        atOwnRate(first),
        atOwnRate(end),
      ]);
    }
    const cuts = { rate, length, spans };
    if (key) cutMemory.set(key, cuts);
    return cuts;
  }
}

export async function describeVad(path: string): Promise<ModelSpec> {
  const tensors: ModelSpec["tensors"] = {};
  for (const [name, tensor] of await readSafetensors(await ByteSource.ofFile(path)))
    tensors[name] = await locate(path, name, tensor);
  return { family: "silero-vad", settings: {}, tensors, path, warnings: [] };
}

/** A store trusts a file whose path, size and time are unchanged, and so does this. Undefined if there is no file. */
function keyOf({ source, origin }: Utterance, how: Segmenting): string | undefined {
  const place = placeOf(source) ?? "";
  const path = origin ?? pathOf(source);
  try {
    const { size, mtimeMs } = path === undefined ? { size: digestOf(source), mtimeMs: 0 } : statSync(path);
    const audio = path === undefined ? place : [realpathSync.native(path), place.replace(path, "")];
    return size === undefined ? undefined : hash("sha256", JSON.stringify([audio, size, mtimeMs, how])).slice(0, 32);
  } catch {
    // The decoder meets the same error, and reports it.
    return undefined;
  }
}

function pathOf(source: Audio): string | undefined {
  return typeof source === "string" ? source : "path" in source ? source.path : undefined;
}
