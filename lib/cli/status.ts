import { join } from "node:path";
import type { Command } from "commander";
import { counted, SpeechError } from "../core/index.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { FAILURES } from "../store/failure-list.js";
import { readStore, type Survey, surveyStore } from "../store/index.js";

export function addStatusCommand(program: Command): void {
  program
    .command("status")
    .description("show what is done, failed and missing in a store")
    .argument("<store>", "the folder that was given to --out")
    .option("--json", "print it as JSON")
    .option("--verify", "read every byte against its checksum, and fail if a part is damaged")
    .addHelpText("after", "\nExample:\n  speechtok status tokens/ --json")
    .action(async (store: string, { json, verify = false }: { json?: boolean; verify?: boolean }) => {
      const survey = await surveyStore(await readStore(store), { has: () => verify });
      await writeToStdout(`${json ? JSON.stringify(asJson(survey), null, 2) : asText(survey)}\n`);
      const { damaged } = survey.index;
      if (!verify || damaged.length === 0) return;
      const paths = damaged.map((name) => join(store, name)).join(", ");
      const cure =
        "Delete what is named here, since a run checks only its first 4 GB. Then run the job again, which does only those rows anew.";
      throw new SpeechError("STORE_INVALID", `${paths} ${damaged.length === 1 ? "is" : "are"} damaged. ${cure}`);
    });
}

function countsOf({ done, failed, dropped, missing }: Survey | Survey["shards"][number]) {
  return { done, failed, dropped, missing };
}

function asJson(survey: Survey) {
  const { store, index, finished, leftOver, shards } = survey;
  return {
    holds: store.layout.kind,
    fingerprint: store.recipe.fingerprint,
    finished,
    ...countsOf(survey),
    leftOver,
    damagedParts: index.damaged,
    shards: shards.map((each) => ({ shard: each.shard, state: each.state, ...countsOf(each) })),
  };
}

function asText({ store, index, finished, done, failed, dropped, missing, leftOver, shards }: Survey): string {
  const state = finished ? "finished" : shards.some((shard) => shard.state === "running") ? "running" : "unfinished";
  const row = (...cells: (string | number)[]) => cells.map((cell) => `${cell}`.padEnd(13)).join("");
  const shardRow = ({ shard, state, done, failed, missing }: Survey["shards"][number]) =>
    row(`${shard}/${shards.length}`, state, done, failed, missing ?? "?");
  const table = [row("shard", "state", "done", "failed", "missing"), ...shards.map(shardRow)];
  const lines = [
    `${store.path}: ${state}; ${store.layout.kind} of recipe ${store.recipe.fingerprint.slice(0, 12)}`,
    `${done} done, ${failed} failed, ${missing ?? "an unknown number"} missing${dropped > 0 ? `, ${dropped} dropped` : ""}`,
    failed > 0 && `The causes are in ${join(store.path, FAILURES)}. Running the job again tries those anew.`,
    leftOver > 0 && `It also keeps ${counted(leftOver, "utterance")} that the latest run did not list.`,
    ...index.damaged.map((name) => `${name} is damaged. Running the job again does its rows anew.`),
    ...(shards.length > 1 ? table.map((line) => line.trimEnd()) : []),
  ];
  return lines.filter(Boolean).join("\n");
}
