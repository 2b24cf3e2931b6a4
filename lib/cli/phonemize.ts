import type { Command } from "commander";
import { usageError } from "../core/index.js";
import { checkOptions, phonemizeOptions } from "../core/option-checks.js";
import { hasAudioExtension } from "../corpus/audio-names.js";
import { runPhonemizeJob, STDIN } from "../jobs/phonemize-job.js";
import { DEFAULT_LANGUAGE } from "../setup/espeak-program.js";
import { defaultWorkers } from "../text/phonemizer.js";
import { intFrom } from "./drop-ins/argparse.js";
import { EXIT } from "./exit.js";
import { JobDisplay } from "./job-display.js";

const MAX_WORKERS = 256;

const EXAMPLES = `
It writes one line for each line that it reads, empty if need be.

Examples:
  echo 'Hello, world!' | speechtok phonemize
  speechtok phonemize --gigaspeech-tags transcripts.txt > phonemes.txt`;

interface Flags {
  language: string;
  gigaspeechTags?: boolean;
  workers?: number;
}

export function addPhonemizeCommand(program: Command): void {
  program
    .command("phonemize")
    .description("turn lines of text into phonemes, with espeak-ng")
    .argument("[file...]", "text files; - or none for standard input")
    .option("--language <name>", "as espeak-ng names it", DEFAULT_LANGUAGE)
    .option("--gigaspeech-tags", "treat <COMMA>, <SIL> and the like as VoiceCraft's script does")
    .option("--workers <n>", "espeak-ng processes (default: one per core, up to 8)", workerCount)
    .addHelpText("after", EXAMPLES)
    .action(async (files: string[], { language, gigaspeechTags, workers = defaultWorkers() }: Flags) => {
      checkOptions(phonemizeOptions, { language });
      const audio = files.find(hasAudioExtension);
      if (audio) throw usageError(`${audio} is audio, and phonemize reads text. Give its transcript.`);
      const job = { inputs: files.length > 0 ? files : [STDIN], language, gigaspeechTags, workers };
      const setAside = await runPhonemizeJob(job, new JobDisplay({ quiet: true, bar: false }));
      process.exitCode = setAside > 0 ? EXIT.someSetAside : EXIT.done;
    });
}

/** Parses a number of workers. 0 means no extra process to PyTorch's loader, but espeak-ng needs one, so it gives 1. */
export function workerCount(text: string): number {
  return Math.max(1, intFrom(0, MAX_WORKERS)(text));
}
