import type { Utterance } from "../corpus/utterance.js";
import type { DownloadProgress } from "../download/download.js";
import type { SpeechError } from "../errors.js";
import type { JobObserver, Tally } from "../jobs/corpus-job.js";
import { showDownloads } from "./download-progress.js";

const BAR_INTERVAL_MS = 250;
const LOG_INTERVAL_MS = 15_000;
const BAR_WIDTH = 16;
const CLEAR_LINE = "\r\x1b[K";

/** Shows a job on stderr: a bar on a terminal, a line now and then in a log. */
export class JobDisplay implements JobObserver {
  readonly download: DownloadProgress | undefined;
  readonly #quiet: boolean;
  readonly #bar: boolean;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor({ quiet = false, bar }: { quiet?: boolean; bar: boolean }) {
    this.#quiet = quiet;
    this.#bar = bar && !quiet;
    this.download = quiet ? undefined : showDownloads();
  }

  warn = (message: string): void => this.#print(`Warning: ${message}`);

  setAside({ id }: Utterance, error: SpeechError): void {
    this.#print(`Set aside ${id}: ${error.message}`);
  }

  started(device: string, threads: number, tally: Readonly<Tally>): void {
    this.#startedAt = performance.now();
    if (this.#quiet) return;
    this.#print(device === "cpu" ? `Running on the CPU with ${count(threads, "thread")}.` : `Running on ${device}.`);
    this.#timer = setInterval(() => this.#show(tally), this.#bar ? BAR_INTERVAL_MS : LOG_INTERVAL_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    if (this.#bar) process.stderr.write(CLEAR_LINE);
  }

  summarize({ done, setAside, skipped, audioSeconds }: Tally, files: string[]): void {
    if (this.#quiet) return;
    const elapsed = this.#elapsed();
    const speed = (audioSeconds / elapsed).toFixed(1);
    const sentences = [
      `Done: ${count(done, "utterance")}, ${span(audioSeconds)} of audio in ${span(elapsed)} (${speed}x real time).`,
      setAside > 0 && `${setAside} set aside.`,
      skipped > 0 && `Skipped ${count(skipped, "file")} not named as audio.`,
      files.length > 0 && `Wrote ${files.join(", ")}`,
    ];
    this.#print(sentences.filter(Boolean).join(" "));
  }

  #show(tally: Readonly<Tally>): void {
    const line = progressLine(tally, this.#elapsed());
    if (!this.#bar) {
      this.#print(line);
      return;
    }
    const share = tally.total ? Math.min(1, (tally.done + tally.setAside) / tally.total) : 0;
    const bar = "=".repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
    process.stderr.write(CLEAR_LINE + `[${bar}] ${line}`.slice(0, (process.stderr.columns || 80) - 1));
  }

  #print(line: string): void {
    // File names may hold control characters, which a terminal would obey.
    process.stderr.write(`${this.#bar ? CLEAR_LINE : ""}${line.replace(/\p{Cc}/gu, "?")}\n`);
  }

  #elapsed(): number {
    return (performance.now() - this.#startedAt) / 1000;
  }
}

export function progressLine({ done, setAside, audioSeconds, total }: Readonly<Tally>, elapsed: number): string {
  const finished = done + setAside;
  const parts = [
    total === undefined ? `${finished}` : `${finished}/${total}`,
    `${span(audioSeconds)} of audio`,
    `${(audioSeconds / elapsed).toFixed(1)}x real time`,
    total !== undefined && finished > 0 && `${span((Math.max(0, total - finished) * elapsed) / finished)} left`,
  ];
  return parts.filter(Boolean).join(", ");
}

function span(seconds: number): string {
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds >= 60 ? `${(seconds / 60).toFixed(1)} min` : `${seconds.toFixed(1)} s`;
}

function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
