import { messageOf, type Precision } from "../core/index.js";
import { Engine } from "../engine/engine.js";
import { chooseDevices, defaultThreads } from "../engine/hardware.js";
import { freshSelfCheck } from "../jobs/self-check.js";
import type { Finding } from "../setup/finding.js";
import { randomModel } from "../tasks/bench/random-model.js";

const PRECISIONS: Precision[] = ["fp32", "fp16"];
/** One block is enough, since a second would run the same ops again. */
const BLOCKS = 1;

/** Runs the check that precedes a job on every GPU, with a model of random weights, which needs no download. */
export async function selfCheckFinding(): Promise<Finding> {
  const name = "self-check";
  const warnings: string[] = [];
  try {
    const run = { devices: await chooseDevices("all"), threads: defaultThreads(), selfCheck: await freshSelfCheck() };
    for (const precision of PRECISIONS) {
      const engine = await Engine.open({ ...randomModel(undefined, BLOCKS), precision, ...run });
      warnings.push(...engine.warnings.map((warning) => `${precision}: ${warning}`));
      await engine.close();
    }
    if (warnings.length > 0) return { name, status: "note", found: warnings.join("\n") };
    return { name, status: "ok", found: `passed on ${run.devices.join(", ")} in ${PRECISIONS.join(" and ")}` };
  } catch (error) {
    return { name, status: "problem", found: messageOf(error) };
  }
}
