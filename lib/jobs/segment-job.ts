// Writes the cuts of a corpus as a manifest that `tokenize` and NeMo read.

import { resolve } from "node:path";
import { placeOf, SpeechError, type Utterance, usageError } from "../core/index.js";
import { IN_ARK } from "../corpus/audio-names.js";
import { type JobCorpusOptions, listCorpus } from "../corpus/index.js";
import { DEFAULT_SPLIT } from "../corpus/listing.js";
import { expandInputs } from "../corpus/options.js";
import { Segment } from "../corpus/segments/segment.js";
import { SHARD } from "../formats/names.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { PendingFile } from "../io/pending-file.js";
import { nameOfShard } from "./corpus-job.js";
import { type JobObserver, type JobOutcome, listenerFor, newTally } from "./job.js";

export interface SegmentJob {
  inputs: string[];
  corpus: JobCorpusOptions;
  out?: string;
}

/** If it throws, an earlier file has not been touched. */
export async function runSegmentJob(job: SegmentJob, observer: JobObserver): Promise<JobOutcome> {
  const { inputs, corpus } = job;
  const out = job.out && nameOfShard(job.out, corpus);
  if (corpus.shard !== undefined && job.out?.includes(SHARD) === false) {
    observer.warn(
      `Another shard with this --out would replace ${out}. Put ${SHARD} in the name, or give each its own.`,
    );
  }
  if (out !== undefined && /\.(csv|tsv|parquet|gz)$/i.test(out)) {
    throw usageError(
      `The cuts are written as plain JSON Lines, so ${out} would mislead. Give a name that ends in .jsonl.`,
    );
  }
  refuseOverwriting(out, expandInputs(inputs));
  const tally = newTally(() => tally.scannedSeconds ?? 0);
  const { signal, download: onDownload } = observer;
  const listing = listCorpus(inputs, {
    segment: "vad",
    ...corpus,
    ...listenerFor(tally, observer),
    signal,
    onDownload,
  });
  const file = out === undefined ? undefined : await PendingFile.create(out);
  try {
    observer.started("cpu", undefined, tally);
    for await (const utterance of listing) {
      const line = utterance.error ?? (utterance.dropped ? undefined : lineOf(utterance, corpus.keep !== undefined));
      if (line instanceof SpeechError) observer.setAside(utterance.id, line);
      else if (line) await (file ? file.append(line) : writeToStdout(line));
      tally[line instanceof SpeechError ? "setAside" : line ? "done" : "dropped"]++;
    }
    if (file && tally.done === 0 && tally.setAside > 0) {
      throw new SpeechError(
        "NO_INPUT",
        `None of the inputs could be cut, so nothing was written to ${out}. See the messages above.`,
      );
    }
    await file?.seal();
    await file?.publish();
  } finally {
    await file?.discard();
  }
  return { tally, files: out === undefined ? [] : [out] };
}

function lineOf(
  { id, split, source, text, speaker, fields = {} }: Utterance,
  keepsRecording: boolean,
): string | SpeechError {
  const segment = source instanceof Segment ? source : undefined;
  const { source: audio, channels = [] } = segment?.recording.soleTrack ?? {};
  const place = audio && placeOf(audio);
  const isNameable =
    typeof audio === "string" ||
    (audio && "path" in audio && /\.(tar|zip)$/i.test(audio.path)) ||
    IN_ARK.test(place ?? "");
  const rate = segment?.rate;
  if (!segment?.cut || !rate || !place || !isNameable || channels.length > 1) {
    const cure = "Give --segment to `speechtok tokenize` itself.";
    return new SpeechError("AUDIO_UNREADABLE", `${placeOf(source)}: A manifest has no way to name this audio. ${cure}`);
  }
  const [first, end = first] = segment.cut.samplesAt(rate);
  const duration = secondsOf(end - first, rate);
  // Other times would be taken for a second cut.
  const { start: _, end: __, recording, ...own } = fields;
  const kept = keepsRecording ? { recording, ...own } : own;
  const row = { id, audio_filepath: resolve(place), offset: secondsOf(first, rate), duration };
  const labels = { channel_selector: channels[0], text, speaker, split: split === DEFAULT_SPLIT ? undefined : split };
  // The row comes first, and again last, so that no field of the same name replaces what names the audio.
  return `${JSON.stringify(Object.assign({}, row, kept, labels, row))}\n`;
}

/** A time that gives this many samples both to a reader who rounds and to one who truncates, as NeMo does. */
export function secondsOf(samples: number, rate: number): number {
  const exact = samples / rate;
  // Multiplied back, the exact time can fall just short. A nanosecond more is far less than a sample.
  return Math.trunc(exact * rate) === samples ? exact : Number((exact + 1e-9).toFixed(9));
}
