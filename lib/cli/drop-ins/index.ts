import type { Command } from "commander";
import { addManifestCommand } from "../manifest.js";
import { addDumpFeatureCommand } from "./dump-feature.js";
import { addDumpKmLabelCommand } from "./dump-km-label.js";
import { addFairseqDumpCommands } from "./fairseq-dumps.js";
import { addLearnKmeansCommand } from "./learn-kmeans.js";
import { addRepcodecCommand } from "./repcodec.js";

export function addDropIns(program: Command): void {
  program.commandsGroup("In place of fairseq's and RepCodec's scripts:");
  addManifestCommand(program);
  addFairseqDumpCommands(program);
  addLearnKmeansCommand(program);
  addDumpKmLabelCommand(program);
  addDumpFeatureCommand(program);
  addRepcodecCommand(program);
}
