import { counted, listed, printable, type SpeechError } from "../core/index.js";
import { finishedOf, type JobObserver, type Tally } from "../jobs/job.js";
import type { DownloadProgress } from "../net/download.js";
import { showDownloads } from "./download-progress.js";

const BAR_INTERVAL_MS = 250;
const LOG_INTERVAL_MS = 15_000;
const BAR_WIDTH = 16;
const MOST_FIELDS_NAMED = 30;
const CLEAR_LINE = "\r\x1b[K";

/** Formats a line for the log, or returns undefined to leave it out. */
export type LineStyle = (level: "INFO" | "WARNING" | "ERROR", message: string) => string | undefined;

const PLAIN: LineStyle = (level, message) => (level === "WARNING" ? `Warning: ${message}` : message);

/** Shows a job on stderr: a bar on a terminal, a line now and then in a log. */
export class JobDisplay implements JobObserver {
  readonly download: DownloadProgress | undefined;
  readonly #interruption = new AbortController();
  readonly signal: AbortSignal = this.#interruption.signal;
  readonly #quiet: boolean;
  readonly #bar: boolean;
  readonly #style: LineStyle;
  readonly #hasConditions: boolean;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #kept: Promise<boolean> | undefined;

  constructor({ quiet = false, bar = process.stderr.isTTY, style = PLAIN, hasConditions = false } = {}) {
    this.#hasConditions = hasConditions;
    this.#style = style;
    this.#quiet = quiet;
    this.#bar = bar && !quiet;
    const showDownload = showDownloads();
    let announced = "";
    const download: DownloadProgress = (file, doneBytes, totalBytes) => {
      // While the job's bar is shown, a download bar would garble it and erase its messages.
      if (!this.#timer || !this.#bar) return showDownload(file, doneBytes, totalBytes);
      if (file !== announced) this.inform(`Downloading ${file}`);
      announced = file;
    };
    this.download = quiet ? undefined : download;
  }

  warn = (message: string): void => this.#print("WARNING", message);

  inform(message: string): void {
    if (!this.#quiet) this.#print("INFO", message);
  }

  setAside(id: string, error: SpeechError): void {
    this.#print("ERROR", `Set aside ${id}: ${error.message}`);
  }

  started(device: string, threads: number | undefined, tally: Readonly<Tally>): void {
    this.#startedAt = performance.now();
    if (this.#quiet) return;
    if (threads !== undefined)
      this.inform(
        device === "cpu" ? `Running on the CPU with ${counted(threads, "thread")}.` : `Running on ${device}.`,
      );
    this.#timer = setInterval(() => this.#show(tally), this.#bar ? BAR_INTERVAL_MS : LOG_INTERVAL_MS).unref();
  }

  saving(kept: Promise<boolean>): void {
    this.#kept = kept;
  }

  /** Aborts the job, for a process that is about to end. It resolves once the finished work is safe. */
  async interrupt(): Promise<void> {
    this.stop();
    this.#interruption.abort();
    if (await this.#kept) this.inform("Stopped. The same command goes on from what is saved.");
  }

  stop(): void {
    clearInterval(this.#timer);
    if (this.#bar) process.stderr.write(CLEAR_LINE);
  }

  summarize(
    { done, alreadyDone, dropped, setAside, skipped, silent, leftOut, audioSeconds }: Tally,
    files: string[],
  ): void {
    const elapsed = this.#elapsed();
    const work =
      audioSeconds === undefined
        ? ` in ${span(elapsed)}`
        : `, ${span(audioSeconds)} of audio in ${span(elapsed)} (${(audioSeconds / elapsed).toFixed(1)}x real time)`;
    const sentences = [
      `Done: ${counted(done, "utterance")}${work}.`,
      alreadyDone > 0 && `${alreadyDone} already done.`,
      dropped > 0 && `${dropped} dropped ${this.#hasConditions ? "by the filters" : "for their duration"}.`,
      setAside > 0 && `${setAside} set aside.`,
      silent && `${counted(silent, "recording")} had no speech.`,
      skipped > 0 && `Skipped ${counted(skipped, "file")} not named as audio.`,
      leftOut && leftOutSentence(leftOut),
      files.length > 0 && `Wrote ${listed(files)}`,
    ];
    this.inform(sentences.filter(Boolean).join(" "));
  }

  #show(tally: Readonly<Tally>): void {
    const line = progressLine(tally, this.#elapsed());
    if (!this.#bar) {
      this.inform(line);
      return;
    }
    const share = tally.total ? Math.min(1, finishedOf(tally) / tally.total) : 0;
    const bar = "=".repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
    process.stderr.write(CLEAR_LINE + `[${bar}] ${line}`.slice(0, (process.stderr.columns || 80) - 1));
  }

  #print(...entry: Parameters<LineStyle>): void {
    const line = this.#style(...entry);
    if (line === undefined) return;
    process.stderr.write(`${this.#bar ? CLEAR_LINE : ""}${printable(line)}\n`);
  }

  #elapsed(): number {
    return (performance.now() - this.#startedAt) / 1000;
  }
}

function leftOutSentence(names: string[]): string {
  const rest = names.length > MOST_FIELDS_NAMED ? ` and ${names.length - MOST_FIELDS_NAMED} more` : "";
  const fields = `${names.length === 1 ? "field" : "fields"} ${names.slice(0, MOST_FIELDS_NAMED).join(", ")}${rest}`;
  return `Left out the ${fields}; see --keep.`;
}

export function progressLine(tally: Readonly<Tally>, elapsed: number): string {
  const { done, setAside, audioSeconds, scannedSeconds, total } = tally;
  const [finished, worked] = [finishedOf(tally), done + setAside];
  const parts = [
    total === undefined ? `${finished}` : `${finished}/${total}`,
    audioSeconds !== undefined && `${span(audioSeconds)} of audio, ${(audioSeconds / elapsed).toFixed(1)}x real time`,
    scannedSeconds !== undefined && scannedSeconds !== audioSeconds && `${span(scannedSeconds)} searched for cuts`,
    total !== undefined && worked > 0 && `${span((Math.max(0, total - finished) * elapsed) / worked)} left`,
  ];
  return parts.filter(Boolean).join(", ");
}

function span(seconds: number): string {
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds >= 60 ? `${(seconds / 60).toFixed(1)} min` : `${seconds.toFixed(1)} s`;
}
