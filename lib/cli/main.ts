import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { PACKAGE_ROOT, SpeechError, systemCodeOf } from "../core/index.js";
import { EXIT } from "./exit.js";

interface Commands {
  /** The names that the loaded function adds to the program. */
  names: string[];
  load(): Promise<(program: Command) => void>;
}

const OWN: Commands[] = [
  { names: ["tokenize"], load: async () => (await import("./tokenize.js")).addTokenizeCommand },
  { names: ["features"], load: async () => (await import("./features.js")).addFeaturesCommand },
  { names: ["segment"], load: async () => (await import("./segment.js")).addSegmentCommand },
  { names: ["status"], load: async () => (await import("./status.js")).addStatusCommand },
  { names: ["export"], load: async () => (await import("./export.js")).addExportCommand },
  { names: ["train"], load: async () => (await import("./train.js")).addTrainCommand },
  { names: ["report"], load: async () => (await import("./report.js")).addReportCommand },
  { names: ["compare"], load: async () => (await import("./compare.js")).addCompareCommand },
  { names: ["decode"], load: async () => (await import("./decode.js")).addDecodeCommand },
  { names: ["phonemize"], load: async () => (await import("./phonemize.js")).addPhonemizeCommand },
  { names: ["voicecraft"], load: async () => (await import("./voicecraft.js")).addVoicecraftCommand },
  { names: ["submit"], load: async () => (await import("./submit.js")).addSubmitCommand },
  { names: ["models"], load: async () => (await import("./models.js")).addModelsCommand },
  { names: ["bench"], load: async () => (await import("./bench.js")).addBenchCommand },
  { names: ["setup"], load: async () => (await import("./setup.js")).addSetupCommand },
  { names: ["doctor"], load: async () => (await import("./doctor.js")).addDoctorCommand },
];

const DROP_INS: Commands[] = [
  { names: ["manifest"], load: async () => (await import("./manifest.js")).addManifestCommand },
  {
    names: ["dump-hubert-feature", "dump-w2v2-feature"],
    load: async () => (await import("./drop-ins/fairseq-dumps.js")).addFairseqDumpCommands,
  },
  { names: ["learn-kmeans"], load: async () => (await import("./drop-ins/learn-kmeans.js")).addLearnKmeansCommand },
  { names: ["dump-km-label"], load: async () => (await import("./drop-ins/dump-km-label.js")).addDumpKmLabelCommand },
  { names: ["dump-feature"], load: async () => (await import("./drop-ins/dump-feature.js")).addDumpFeatureCommand },
  { names: ["repcodec"], load: async () => (await import("./drop-ins/repcodec.js")).addRepcodecCommand },
];

/**
 * @param first - The first argument. If it names a command or asks for the version, no other command's code is loaded,
 * which spares most of the time that a start takes.
 */
export async function createProgram(first = ""): Promise<Command> {
  const { description, version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const program = new Command("speechtok").description(description).version(version).exitOverride();
  if (first === "--version" || first === "-V") return program;
  // List commands by name only, because the drop-ins' arguments would leave no room for the descriptions.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  // `submit` parses the command line of the job that it is given, so it needs the others.
  const named = [...OWN, ...DROP_INS].find(({ names }) => first !== "submit" && names.includes(first));
  for (const commands of named ? [named] : [...OWN, ...DROP_INS]) {
    if (commands === DROP_INS[0]) program.commandsGroup("In place of fairseq's and RepCodec's scripts:");
    (await commands.load())(program);
  }
  (await import("./flags.js")).warnOfRepeatedFlags(program);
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
  // A package that is not installed shows here, and bin/speechtok.js has the advice for that.
  const program = await createProgram(argv[2]);
  try {
    await program.parseAsync(argv);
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
