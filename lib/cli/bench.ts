import type { Command } from "commander";
import { counted, type TokenizerOptions } from "../core/index.js";
import { checkOptions, tokenizerOptions } from "../core/option-checks.js";
import { listCorpus } from "../corpus/index.js";
import { type Benchmark, runBenchmark } from "../tasks/bench/benchmark.js";
import { bundledSpeech } from "../tasks/bench/timing.js";
import { showDownloads } from "./download-progress.js";
import { addOptions, addTokenizerFlags } from "./flags.js";

type BenchFlags = TokenizerOptions & { json?: boolean; limit?: number; profile?: boolean };

const EXAMPLES = `
With no model named, it runs data2vec large to layer 18 and RepCodec, at full size with random weights.
On a GPU it also runs every precision and the reference loop: plain fp32, an utterance at a time.

Examples:
  speechtok bench
  speechtok bench --device cuda --json
  speechtok bench --precision int8 --profile
  speechtok bench LibriSpeech/dev-clean --limit 50 --model hubert_base_l9_km500 --json`;

export function addBenchCommand(program: Command): void {
  const command = program
    .command("bench")
    .description("measure speed and memory on this machine")
    .argument("[input...]", "audio files and folders (default: two minutes made of the bundled clip)")
    .option("--profile", "also show the time by stage")
    .option("--json", "print the figures as JSON")
    .addHelpText("after", EXAMPLES)
    .action(bench);
  addTokenizerFlags(addOptions(command, "limit"));
}

async function bench(inputs: string[], { json, limit, profile, ...flags }: BenchFlags): Promise<void> {
  const options = checkOptions(tokenizerOptions, flags);
  const speech = inputs.length > 0 ? listCorpus(inputs, { limit }) : bundledSpeech();
  if (!options.quiet) console.error("Measuring. Keep the machine free of other work.");
  const observer = { download: options.quiet ? undefined : showDownloads(), warn: console.error };
  const figures = await runBenchmark(speech, { ...options, profiled: profile }, observer);
  console.log(json ? JSON.stringify(figures, null, 2) : describe(figures));
}

function describe(figures: Benchmark): string {
  const { gflops, shareOfBestMatrixRate: share, weightBytes } = figures;
  const megabytes = (bytes: number) => `${Math.round(bytes / 1e6)} MB`;
  const best = `this machine's best ${figures.precision} matrix rate (${figures.bestMatrixGflops.toFixed(0)} GFLOP/s)`;
  const processor = `${figures.cpu} (${figures.cpuInstructions}), ${counted(figures.threads, "thread")}`;
  const cards = `${figures.device} (${[...new Set(figures.cards)].join(", ")})`;
  const arithmetic =
    gflops === null || share === null
      ? "not known for an export"
      : `${gflops.toFixed(0)} GFLOP/s, ${(100 * share).toFixed(0)}% of ${best}`;
  const weights = weightBytes ? `; the weights are ${megabytes(weightBytes)} in fp32` : "";
  const rows = [
    ["Model", `${figures.model}, ${figures.precision}`],
    ["Device", figures.device === "cpu" ? processor : cards],
    ["Speech", `${counted(figures.utterances, "utterance")}, ${figures.audioSeconds.toFixed(1)} s`],
    ["Speed", `${figures.timesRealTime.toFixed(2)} times real time`],
    ["Arithmetic", arithmetic],
    ["Load time", `${figures.loadSeconds.toFixed(2)} s`],
    ["Peak memory", `${megabytes(figures.peakMemoryBytes)}${figures.cards ? " on the host" : ""}${weights}`],
    ...Object.entries(figures.stageSeconds ?? {}).map(([stage, seconds], index) => [
      index === 0 ? "Stages" : "",
      `${stage.padEnd(18)}${seconds.toFixed(2).padStart(7)} s${((100 * seconds) / figures.seconds).toFixed(1).padStart(6)}%`,
    ]),
    ...comparisonRows(figures),
  ];
  return rows.map(([name = "", value]) => name.padEnd(13) + value).join("\n");
}

function comparisonRows({ referenceLoop, precisions = [] }: Benchmark): string[][] {
  if (!referenceLoop) return [];
  const speed = (timesRealTime: number) => `${timesRealTime.toFixed(2)} times real time`;
  return [
    ["Reference", `${speed(referenceLoop.timesRealTime)} in plain fp32, an utterance at a time`],
    ...precisions.map(({ precision, timesRealTime, timesReferenceLoop, agreement }) => [
      `In ${precision}`,
      `${speed(timesRealTime)}, ${timesReferenceLoop.toFixed(2)} times the reference` +
        (agreement === null ? "" : `, ${(100 * agreement).toFixed(2)}% of its tokens`),
    ]),
  ];
}
