import type { Command } from "commander";
import { writeToStdout } from "../formats/stdout-sink.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { requireWritable, writeWhole } from "../io/pending-file.js";
import { type ReportOptions, reportOn } from "../tasks/judge/report.js";
import { reportPage } from "../tasks/judge/report-page.js";
import { reportText } from "../tasks/judge/report-text.js";
import { collect, positiveNumber } from "./flags.js";

const EXAMPLES = `
Examples:
  speechtok report tokens/
  speechtok report tokens.parquet --by speaker
  speechtok report tokens/ --alignments textgrids/ --html report.html`;

export function addReportCommand(program: Command): void {
  program
    .command("report")
    .description("judge the tokens in a store or a file")
    .argument("<store>", "the folder that was given to --out, or any file of tokens")
    .option("--split <name>", "only this split; repeat it for several", collect)
    .option("--by <field>", "list every value of split, speaker or a kept field; may be repeated", collect)
    .option("--frame-rate <hz>", "frames a second, for a file that does not state that", positiveNumber)
    .option("--json", "print the figures as JSON")
    .option("--html [file]", "write one page with plots, to this file or else to stdout")
    .optionsGroup("Against phones:")
    .option("--alignments <path>", "a folder of TextGrids, a CTM, or fairseq's frame labels; may be repeated", collect)
    .option("--tier <name>", "the tier of the TextGrids (default: that of the phones)")
    .option("--label-rate <hz>", "frame labels a second (default: by their number)", positiveNumber)
    .option("--strip-stress", "take AH0, AH1 and AH2 for one phone, as fairseq does")
    .addHelpText("after", EXAMPLES)
    .action(
      async (store: string, { json, html, ...options }: ReportOptions & { json?: boolean; html?: string | true }) => {
        if (typeof html === "string") {
          refuseOverwriting(html, [store, ...(options.alignments ?? [])]);
          await requireWritable(html);
        }
        const report = await reportOn(store, options);
        if (typeof html === "string") await writeWhole(html, [reportPage(report)]);
        if (json) await writeToStdout(`${JSON.stringify(report)}\n`);
        else await writeToStdout(html === true ? reportPage(report) : reportText(report, options.by));
      },
    );
}
