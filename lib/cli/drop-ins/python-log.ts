import { type FlagNames, reword } from "../../core/reword.js";
import type { LineStyle } from "../job-display.js";
import { JobDisplay } from "../job-display.js";

const LEVELS = new Map(
  Object.entries({ NOTSET: 0, DEBUG: 10, INFO: 20, WARN: 30, WARNING: 30, ERROR: 40, FATAL: 50, CRITICAL: 50 }),
);
const [INFO, WARNING] = [20, 30];

/**
 * Shows a job in the line format of the original scripts, from the level that LOGLEVEL names. An utterance that is set
 * aside is named at every level.
 * @param names - Applied to each warning.
 */
export function pythonLog(logger: string, quiet: boolean, names: FlagNames = {}): JobDisplay {
  const asked = process.env.LOGLEVEL || "INFO";
  const least = LEVELS.get(asked.toUpperCase());
  const style: LineStyle = (level, message) => {
    if (level === "WARNING" && (least ?? INFO) > WARNING) return undefined;
    return [localTime(), level, logger, level === "WARNING" ? reword(message, names) : message].join(" | ");
  };
  const display = new JobDisplay({ quiet: quiet || (least ?? INFO) > INFO, bar: process.stderr.isTTY, style });
  if (least === undefined)
    display.warn(`LOGLEVEL is ${asked}, not DEBUG, INFO, WARNING, ERROR or CRITICAL. Using INFO.`);
  return display;
}

function localTime(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}
