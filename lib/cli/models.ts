import type { Command } from "commander";
import { bitrateOf, partsOf } from "../recipes/preset.js";
import { addPresetFiles } from "../recipes/preset-add.js";
import { DEFAULT_PRESET, isPresetReady, listPresets, presetFiles, requirePreset } from "../recipes/presets.js";
import { vadWeights } from "../setup/vad-weights.js";
import { showDownloads } from "./download-progress.js";

const ADD_EXAMPLE = "\nExample:\n  speechtok models add data2vec_large_l18 vox_pretrained.pt data2vec_large_l18.pkl";

export function addModelsCommand(program: Command): void {
  const models = program
    .command("models")
    .description("list the presets, with their rates and licences, and whether their files are here")
    .option("--json", "print every detail as JSON")
    .addHelpText("after", "\nExample:\n  speechtok models --json")
    .action(list);
  models
    .command("pull")
    .description("fetch a preset's files or the VAD's ahead of time, and print their paths")
    .argument("[name]", "a preset, or vad (default: the default preset and the VAD)")
    .addHelpText("after", "\nExample:\n  speechtok models pull hubert_base_l9_km500")
    .action(pull);
  models
    .command("add")
    .description("copy files that you fetched yourself into the cache, as a preset's")
    .argument("<name>", "a preset")
    .argument("<file...>", "any of its files, in any order")
    .addHelpText("after", ADD_EXAMPLE)
    .action(add);
}

function list({ json }: { json?: boolean }): void {
  const presets = listPresets().map((preset) => ({
    ...preset,
    bitrate: bitrateOf(preset),
    default: preset.name === DEFAULT_PRESET,
    ready: isPresetReady(preset),
  }));
  const rows = presets.map((preset) => [
    preset.default ? `${preset.name} (default)` : preset.name,
    preset.ready ? "yes" : "no",
    String(preset.layer),
    [...new Set(partsOf(preset).map(({ part }) => part.licence))].join(" + "),
    `${preset.sampleRate / 1000} kHz`,
    `${Number(preset.frameRate.toFixed(1))}/s`,
    `${preset.codebooks ?? 1} x ${preset.codebookSize}`,
    `${Math.round(preset.bitrate)} bit/s`,
    preset.weightsRun ? "yes" : "no",
    preset.description,
  ]);
  const heading = ["NAME", "READY", "LAYER", "LICENCE", "AUDIO", "FRAMES", "CODEBOOKS", "BITRATE", "RUN", "MODEL"];
  console.log(json ? JSON.stringify(presets, null, 2) : table([heading, ...rows]));
  if (!json)
    console.error(
      "RUN: whether our tests run its published weights. The others are tested on small models of their layouts.",
    );
}

async function pull(name?: string): Promise<void> {
  const onProgress = showDownloads();
  const isVad = /^(vad|silero([-_]vad)?)$/.test(name ?? "");
  if (!isVad)
    console.log(Object.values(await presetFiles(requirePreset(name ?? DEFAULT_PRESET), { onProgress })).join("\n"));
  if (isVad || name === undefined) console.log(await vadWeights(onProgress));
}

async function add(name: string, files: string[]): Promise<void> {
  const preset = requirePreset(name);
  for (const { source, role, verified } of await addPresetFiles(preset, files)) {
    const evidence = verified ? "its SHA-256 matches" : "it has the right form; no hash is published to check it by";
    console.error(`Added ${source} as the ${role}: ${evidence}.`);
  }
  console.error(isPresetReady(preset) ? `${name} is ready.` : `To fetch the rest, run: speechtok models pull ${name}`);
}

function table(rows: string[][]): string {
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(width(column))).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}
