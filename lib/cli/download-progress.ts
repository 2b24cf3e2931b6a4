import { createRequire } from "node:module";
import type { DownloadProgress } from "../net/download.js";

const LOG_INTERVAL_MS = 10_000;
const REDRAW_INTERVAL_MS = 100;
const BAR_STYLE = { barsize: 20, barGlue: "", barCompleteString: "=".repeat(20), barIncompleteString: "-".repeat(20) };
const ERASE_PREVIOUS_LINE = "\x1b[1A\x1b[2K";
/** Smaller files finish too quickly for their progress to be worth showing. */
const WORTH_SHOWING_BYTES = 1e6;

/** Shows downloads on stderr: a bar on a terminal, a line now and then in a log. */
export function showDownloads(): DownloadProgress {
  const show = process.stderr.isTTY ? drawBars() : logLines();
  return (file, doneBytes, totalBytes) => {
    if ((totalBytes ?? Number.POSITIVE_INFINITY) >= WORTH_SHOWING_BYTES) show(file, doneBytes, totalBytes);
  };
}

/**
 * Draws the bar itself, a whole line at a time. Nothing tells us when a download fails, and cli-progress's own
 * drawing would then keep the process alive with its timer and leave the cursor in mid-line.
 */
function drawBars(): DownloadProgress {
  return throttle(REDRAW_INTERVAL_MS, (file, doneBytes, totalBytes, isFirst) => {
    // Loaded on first use, as most runs download nothing.
    const { Format }: typeof import("cli-progress") = createRequire(import.meta.url)("cli-progress");
    const bar = Format.BarFormat(totalBytes ? doneBytes / totalBytes : 0, BAR_STYLE);
    const line = `[${bar}] ${describe(doneBytes, totalBytes)}  ${file}`.slice(0, (process.stderr.columns || 80) - 1);
    process.stderr.write(`${isFirst ? "" : ERASE_PREVIOUS_LINE}${line}\n`);
  });
}

function logLines(): DownloadProgress {
  return throttle(LOG_INTERVAL_MS, (file, doneBytes, totalBytes) => {
    process.stderr.write(`Downloading ${file}: ${describe(doneBytes, totalBytes)}\n`);
  });
}

/** Passes on each file's first and last report, and one in each interval between. */
function throttle(
  intervalMs: number,
  show: (...report: [...Parameters<DownloadProgress>, isFirst: boolean]) => void,
): DownloadProgress {
  let last = { file: "", at: 0 };
  return (file, doneBytes, totalBytes) => {
    const at = performance.now();
    const isFirst = file !== last.file;
    if (!isFirst && doneBytes !== totalBytes && at - last.at < intervalMs) return;
    last = { file, at };
    show(file, doneBytes, totalBytes, isFirst);
  };
}

function describe(doneBytes: number, totalBytes: number | undefined): string {
  const megabytes = (bytes: number) => Math.round(bytes / 1e6);
  return totalBytes ? `${megabytes(doneBytes)} of ${megabytes(totalBytes)} MB` : `${megabytes(doneBytes)} MB`;
}
