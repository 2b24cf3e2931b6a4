// Reads the times of a row.

import { quote } from "../../core/index.js";
import { type Cut, cutBetween, nemoCut, problemOf } from "../segments/cut.js";
import type { Columns } from "./columns.js";
import { cell, toNumber } from "./values.js";
import { TIME_ROLES, type TimeRole, type Unit } from "./vocabulary.js";

const CLOCK = /^(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$/;
/** A stated duration is rounded, perhaps to a tenth of a second. */
export const ROUNDED_SECONDS = 0.06;

/** A row's times as they are written, each with its unit. */
export type Times = Partial<Record<TimeRole, { amount: number; unit: Unit }>>;

/** Returns undefined for a row without times, or a string that says what is wrong. */
export function timesOf(
  values: readonly unknown[],
  columns: Columns,
  decimalComma: boolean,
): Times | string | undefined {
  const { at, units } = columns;
  if (at.start < 0 && at.end < 0 && at.offset < 0) return undefined;
  const times: Times = {};
  for (const role of TIME_ROLES) {
    const value = cell(values, at[role]);
    if (value === undefined) continue;
    const clock = typeof value === "string" && value.includes(":") ? CLOCK.exec(value) : null;
    times[role] = clock
      ? { amount: 3600 * Number(clock[1]) + 60 * Number(clock[2]) + amountOf(clock[3], true), unit: 1 }
      : { amount: amountOf(value, decimalComma), unit: units[role] ?? 1 };
    if (times[role].unit === "frames") return `The segment's time ${quote(String(value))} is in frames, not seconds`;
  }
  const { start, end, offset, duration } = times;
  if (!start && !end && !offset) return undefined;
  const isUnstated = units.start === undefined && units.end === undefined && !columns.isNamed("end");
  if (!start || !end || !isUnstated || !columns.isCalled("end", "stop") || columns.isCalled("end", "stoptime"))
    return times;

  // SpeechBrain's `start` and `stop` count samples, but other tables have seconds under those names.
  if (!Number.isInteger(start.amount) || !Number.isInteger(end.amount)) return times;
  if (!duration)
    return "The times are whole numbers under start and stop, which in SpeechBrain are samples and not seconds";
  const isSeconds = Math.abs(end.amount - start.amount - duration.amount) < ROUNDED_SECONDS;
  return isSeconds ? times : inSamples(start.amount, end.amount);
}

export function inSamples(start: number, end: number): Times {
  return { start: { amount: start, unit: "samples" }, end: { amount: end, unit: "samples" } };
}

export function countsSamples({ start, end, offset, duration }: Times): boolean {
  return [start, end, offset, duration].some((time) => time?.unit === "samples");
}

/**
 * Returns the cut, or a string that says what is wrong. A duration alone describes the file, and is no cut.
 * @param rate - The recording's sample rate, if a time counts samples.
 */
export function cutOf(times: Times, rate = Number.NaN): Cut | string {
  const seconds = (time: Times["start"]) => time && time.amount / (typeof time.unit === "number" ? time.unit : rate);
  const [offset, duration] = [seconds(times.offset), seconds(times.duration)];
  const start = seconds(times.start) ?? offset;
  const end = times.end?.amount === -1 ? -1 : seconds(times.end);
  let cut: Cut;
  if (offset !== undefined && usesOffset(times)) {
    const length = duration === 0 ? undefined : duration;
    // NeMo truncates its seconds. That would lose a sample of a time that was exact in another unit.
    cut = times.offset?.unit === 1 ? nemoCut(offset, length) : cutBetween(offset, length && offset + length);
  } else if (start === undefined) return "The segment has an end but no start";
  else if (end === undefined && duration === undefined) return "The segment has a start but no end";
  else cut = cutBetween(start, end === -1 ? undefined : (end ?? start + (duration ?? 0)));
  return problemOf(cut) ?? cut;
}

/** Whether the cut is NeMo's, by an offset and a duration, so that a start and an end are not used. */
export function usesOffset({ offset, duration, end }: Times): boolean {
  return offset !== undefined && (duration !== undefined || end === undefined);
}

/** The duration that a row states, in seconds. */
export function durationIn(values: readonly unknown[], columns: Columns, decimalComma = false): number | undefined {
  const unit = columns.units.duration ?? 1;
  const seconds = typeof unit === "number" ? amountOf(cell(values, columns.at.duration), decimalComma) / unit : 0;
  return seconds > 0 ? seconds : undefined;
}

/** Returns NaN for a value that is not a number. */
export function amountOf(value: unknown, decimalComma = false): number {
  if (typeof value === "number" || typeof value === "bigint") return Number(value);
  return typeof value === "string" ? toNumber(decimalComma ? value.replace(",", ".") : value) : Number.NaN;
}
