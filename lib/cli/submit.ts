import { Command, type ParseOptionsResult } from "commander";
import { usageError } from "../core/index.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { corpusJobOf } from "../jobs/corpus-job.js";
import { corpusWork } from "../tasks/cluster/corpus-work.js";
import { dryRunScript, submit, type Work } from "../tasks/cluster/submission.js";
import { EXIT } from "./exit.js";
import { addFeaturesCommand } from "./features.js";
import { wholeFrom } from "./flags.js";
import { JobDisplay } from "./job-display.js";
import { addTokenizeCommand } from "./tokenize.js";
import { addVoicecraftCommand, voicecraftWorkOf } from "./voicecraft.js";

/** This is well above Slurm's default limit of 1,001 tasks in an array. */
const MAX_SHARDS = 100_000;

const EXAMPLE = `
Any other option before -- goes to sbatch. The same command again submits only the unfinished shards.

Example:
  speechtok submit --shards 64 --partition gpu --gpus 1 --cpus-per-task 8 --time 12:00:00 \\
    -- tokenize corpus/ --out tokens/`;

interface Flags {
  shards: number;
  maxParallel?: number;
  all?: boolean;
  wait?: boolean;
  dryRun?: boolean;
}

/** Splits the arguments at --, because commander does not say which of the leftover words came before it. */
class SubmitCommand extends Command {
  inner: string[] = [];

  override parseOptions(args: string[]): ParseOptionsResult {
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    this.inner = args.slice(end + 1);
    return super.parseOptions(args.slice(0, end));
  }
}

export function addSubmitCommand(program: Command): void {
  const command = new SubmitCommand("submit").copyInheritedSettings(program);
  command
    .description("run tokenize, features or voicecraft as a Slurm job array")
    .usage("--shards <n> [options] [sbatch options] -- <command> ...")
    .requiredOption("--shards <n>", "how many parts the corpus is divided into, one task each", shardCount)
    .option("--max-parallel <n>", "the most tasks that run at once", shardCount)
    .option("--all", "also run the finished shards, to take up changed inputs and retry what was set aside")
    .option("-W, --wait", "return when the tasks have ended, with the exit status of one whole run")
    .option("--dry-run", "print the script, and submit nothing")
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText("after", EXAMPLE)
    .action(async ({ shards: count, dryRun, ...flags }: Flags) => {
      const work = workOf(command.inner, count, program);
      const submission = { ...flags, count, work, command: command.inner, options: command.args };
      const display = new JobDisplay({ bar: false });
      if (dryRun) await writeToStdout(await dryRunScript(submission, display));
      else if (await submit(submission, display)) {
        display.warn("Some inputs were set aside. The tasks' logs name them, and --all tries them again.");
        process.exitCode = EXIT.someSetAside;
      }
    });
  program.addCommand(command);
}

/** Reads the inner command as each task will, without running it. */
function workOf(inner: string[], count: number, outer: Command): Work {
  const program = new Command(outer.name()).copyInheritedSettings(outer);
  for (const add of [addTokenizeCommand, addFeaturesCommand, addVoicecraftCommand]) add(program);
  const command = program.commands.find((each) => each.name() === inner[0]);
  if (!command) {
    const given = inner[0] === undefined ? "" : `, not ${inner[0]}`;
    throw usageError(`After --, submit takes tokenize, features or voicecraft with its arguments${given}.`);
  }
  command.action(() => {});
  program.parse(inner, { from: "user" });

  const { shard = "auto", dataset } = command.opts();
  if (shard !== "auto") throw usageError("submit gives each task its --shard. Leave it out of the command.");
  const stream = [...command.args, dataset].find((input) => /^(-$|\/dev\/(stdin$|fd\/))/.test(input));
  if (stream)
    throw usageError(`The tasks can't read ${stream}, a stream of this shell. Save it as a file, and name that.`);
  if (inner[0] === "voicecraft") return voicecraftWorkOf(command, count);
  const task = inner[0] === "features" ? "features" : "tokenize";
  return corpusWork(corpusJobOf(task, command.args, { ...command.opts(), shard: undefined }), count);
}

const shardCount = wholeFrom(1, MAX_SHARDS);
