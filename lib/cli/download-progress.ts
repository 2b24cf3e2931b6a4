import { createRequire } from "node:module";
import type { SingleBar } from "cli-progress";
import type { DownloadProgress } from "../download/download.js";

const LOG_INTERVAL_MS = 10_000;
/** Smaller files arrive before anyone could read about them. */
const WORTH_SHOWING_BYTES = 1e6;

/** Shows downloads on stderr: a bar on a terminal, a line now and then in a log. */
export function showDownloads(): DownloadProgress {
  const show = process.stderr.isTTY ? drawBars() : logLines();
  return (file, doneBytes, totalBytes) => {
    if ((totalBytes ?? Number.POSITIVE_INFINITY) >= WORTH_SHOWING_BYTES) show(file, doneBytes, totalBytes);
  };
}

function drawBars(): DownloadProgress {
  let bar: SingleBar | undefined;
  let current: string | undefined;
  return (file, doneBytes, totalBytes) => {
    const payload = { file, amount: describe(doneBytes, totalBytes) };
    if (file !== current) {
      bar?.stop();
      bar = createBar();
      bar.start(totalBytes ?? Number.MAX_SAFE_INTEGER, doneBytes, payload);
      current = file;
    }
    bar?.update(doneBytes, payload);
    if (doneBytes === totalBytes) bar?.stop();
  };
}

function createBar(): SingleBar {
  // Loaded on first use, as most runs download nothing.
  const progress: typeof import("cli-progress") = createRequire(import.meta.url)("cli-progress");
  return new progress.SingleBar({
    stream: process.stderr,
    format: "[{bar}] {amount}  {file}",
    barsize: 20,
    // Cuts long lines itself. Otherwise it turns the terminal's wrapping off, and a failed download leaves it so.
    linewrap: true,
  });
}

function logLines(): DownloadProgress {
  let last = { file: "", at: 0 };
  return (file, doneBytes, totalBytes) => {
    const at = performance.now();
    if (file === last.file && doneBytes !== totalBytes && at - last.at < LOG_INTERVAL_MS) return;
    last = { file, at };
    process.stderr.write(`Downloading ${file}: ${describe(doneBytes, totalBytes)}\n`);
  };
}

function describe(doneBytes: number, totalBytes: number | undefined): string {
  const megabytes = (bytes: number) => Math.round(bytes / 1e6);
  return totalBytes ? `${megabytes(doneBytes)} of ${megabytes(totalBytes)} MB` : `${megabytes(doneBytes)} MB`;
}
