import { type Command, InvalidArgumentError, Option } from "commander";
import { counted, printable, rethrowWith } from "../core/index.js";
import { type ManifestJob, runManifestJob } from "../jobs/manifest-job.js";
import { addArgparseCommand } from "./drop-ins/argparse.js";
import { EXIT, exitCleanlyOnSignals } from "./exit.js";
import { fraction } from "./flags.js";

const EXAMPLE = `
Example:
  speechtok manifest LibriSpeech/train-clean-100 --dest manifests --ext flac --valid-percent 0.01`;

export function addManifestCommand(program: Command): void {
  addArgparseCommand(program, "manifest")
    .description("list a folder in train.tsv and valid.tsv, as fairseq's wav2vec_manifest.py does")
    .argument("<root>", "the folder to search")
    .option("--dest <dir>", "the folder to write to", ".")
    .option("--ext <ext>", "the extension to look for", "flac")
    .option("--valid-percent <fraction>", "the share that goes to valid.tsv, from 0 to 1", fraction, 0.01)
    .addOption(new Option("--seed <n>", "seeds the choice of that share").argParser(integer).default(42n, "42"))
    .option("--path-must-contain <text>", "only files whose real path holds this text")
    .addHelpText("after", EXAMPLE)
    .action((root: string, flags: Omit<ManifestJob, "root">) => writeManifests({ root, ...flags }));
}

async function writeManifests(job: ManifestJob): Promise<void> {
  exitCleanlyOnSignals();
  const print = (line: string) => console.error(printable(line));
  const onSetAside = (error: Error) => print(`Set aside ${error.message}`);
  const { files, setAside } = await runManifestJob(job, onSetAside).catch(rethrowWith({ "--out": "--dest" }));
  const written = files.map(({ path, rows }) => `${path} (${counted(rows, "row")})`);
  print(`Wrote ${written.join(" and ")}.${setAside > 0 ? ` ${setAside} set aside.` : ""}`);
  process.exitCode = setAside > 0 ? EXIT.someSetAside : EXIT.done;
}

/** Parses an integer of any size, as Python does. */
function integer(text: string): bigint {
  if (!/^[-+]?\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return BigInt(text);
}
