import { type Command, Option } from "commander";
import { writeToStdout } from "../formats/stdout-sink.js";
import { type CompareOptions, compareTokens } from "../tasks/judge/compare.js";
import { comparisonText } from "../tasks/judge/report-text.js";
import { EXIT } from "./exit.js";
import { collect, fraction, wholeFrom } from "./flags.js";

const EXAMPLES = `
Examples:
  speechtok compare tokens/ old/train.km
  speechtok compare exact/ fast/ --at-least 0.99`;

type Flags = CompareOptions & { json?: boolean; atLeast?: number };

export function addCompareCommand(program: Command): void {
  program
    .command("compare")
    .description("measure how far two sets of tokens agree")
    .argument("<a>", "a store, or tokens as speechtok, fairseq, RepCodec or VoiceCraft write them")
    .argument("<b>", "the same")
    .addOption(
      new Option("--by <key>", "how to pair utterances (default: id, if both have ids)").choices(["id", "position"]),
    )
    .option("--split <name>", "only this split of a store or Parquet file; repeat it for several", collect)
    .option("--worst <n>", "how many of the worst utterances to list", wholeFrom(0, 100_000), 10)
    .option("--at-least <share>", "exit with 1 if less agrees, or if an utterance is on one side only", fraction)
    .option("--json", "print the figures as JSON")
    .addHelpText("after", EXAMPLES)
    .action(async (a: string, b: string, { json, atLeast, ...options }: Flags) => {
      const found = await compareTokens(a, b, options);
      await writeToStdout(json ? `${JSON.stringify(found, null, 2)}\n` : comparisonText(found));
      const paired = found.onlyInA.count + found.onlyInB.count === 0;
      if (atLeast !== undefined && (found.agreement < atLeast || !paired)) process.exitCode = EXIT.failed;
    });
}
