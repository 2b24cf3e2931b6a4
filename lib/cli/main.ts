import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { PACKAGE_ROOT, SpeechError, systemCodeOf } from "../core/index.js";
import { addBenchCommand } from "./bench.js";
import { addCompareCommand } from "./compare.js";
import { addDecodeCommand } from "./decode.js";
import { addDoctorCommand } from "./doctor.js";
import { addDumpFeatureCommand } from "./drop-ins/dump-feature.js";
import { addDumpKmLabelCommand } from "./drop-ins/dump-km-label.js";
import { addFairseqDumpCommands } from "./drop-ins/fairseq-dumps.js";
import { addLearnKmeansCommand } from "./drop-ins/learn-kmeans.js";
import { addRepcodecCommand } from "./drop-ins/repcodec.js";
import { EXIT } from "./exit.js";
import { addExportCommand } from "./export.js";
import { addFeaturesCommand } from "./features.js";
import { warnOfRepeatedFlags } from "./flags.js";
import { addManifestCommand } from "./manifest.js";
import { addModelsCommand } from "./models.js";
import { addPhonemizeCommand } from "./phonemize.js";
import { addReportCommand } from "./report.js";
import { addSetupCommand } from "./setup.js";
import { addStatusCommand } from "./status.js";
import { addSubmitCommand } from "./submit.js";
import { addTokenizeCommand } from "./tokenize.js";
import { addTrainCommand } from "./train.js";
import { addVoicecraftCommand } from "./voicecraft.js";

export function createProgram(): Command {
  const { description, version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const program = new Command("speechtok").description(description).version(version).exitOverride();
  // List commands by name only, because the drop-ins' arguments would leave no room for the descriptions.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  addTokenizeCommand(program);
  addFeaturesCommand(program);
  addStatusCommand(program);
  addExportCommand(program);
  addTrainCommand(program);
  addReportCommand(program);
  addCompareCommand(program);
  addDecodeCommand(program);
  addPhonemizeCommand(program);
  addVoicecraftCommand(program);
  addSubmitCommand(program);
  addModelsCommand(program);
  addBenchCommand(program);
  addSetupCommand(program);
  addDoctorCommand(program);
  program.commandsGroup("In place of fairseq's and RepCodec's scripts:");
  addManifestCommand(program);
  addFairseqDumpCommands(program);
  addLearnKmeansCommand(program);
  addDumpKmLabelCommand(program);
  addDumpFeatureCommand(program);
  addRepcodecCommand(program);
  warnOfRepeatedFlags(program);
  program.addHelpText("after", "\nExamples:\n  speechtok tokenize hello.flac\n  speechtok tokenize --help");
  return program;
}

export async function main(argv: string[]): Promise<void> {
  // A job must outlive the reader of its messages, as with `2>&1 | head -1` or a log on a full disk.
  process.stderr.on("error", () => {});
  // A reader such as `head` may leave before the help has been printed.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exitCode = EXIT.failed;
  });
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    process.exitCode = report(error);
  }
}

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  if (!(error instanceof SpeechError)) {
    console.error("speechtok: an unexpected error, which is a bug:", error);
    return EXIT.failed;
  }
  // A broken pipe is no failure: its reader, such as `head`, has read all that it wants.
  if (error.code === "OUTPUT_FAILED" && systemCodeOf(error.cause) === "EPIPE") return EXIT.done;
  console.error(`speechtok: ${error.message}`);
  return error.code === "INVALID_ARGUMENT" ? EXIT.usage : EXIT.failed;
}
