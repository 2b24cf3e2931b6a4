// The program that probeAddon runs.
import { writeSync } from "node:fs";
import { messageOf } from "../core/index.js";
import { loadAddon } from "./addon.js";
import type { Probe, ProbeOutcome } from "./probe.js";

const ANSWER_DESCRIPTOR = 3;

function probe(): ProbeOutcome {
  try {
    return { probe: (loadAddon() as { probe(): Probe }).probe() };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

writeSync(ANSWER_DESCRIPTOR, JSON.stringify(probe()));
