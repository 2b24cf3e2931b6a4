import { readFileSync } from "node:fs";

/** The lines of the stand-in device's log, each as its words. */
export const readLedger = (path) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split(" "));

export const launchesIn = (lines) =>
  lines.filter(([kind]) => kind === "launch").map(([, op, bytes, device]) => ({ op, bytes: Number(bytes), device }));

export function totalsOf(lines) {
  const launches = launchesIn(lines);
  return {
    launches: launches.length,
    waits: lines.filter(([kind]) => kind === "wait").length,
    gigabytes: Math.round(launches.reduce((sum, { bytes }) => sum + bytes, 0) / 1e8) / 10,
  };
}
