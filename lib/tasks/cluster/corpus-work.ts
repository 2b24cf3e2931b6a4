// `tokenize` and `features` as work for a job array.

import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { indicesBelow, SpeechError, usageError } from "../../core/index.js";
import { isHubAddress } from "../../corpus/dataset/hub.js";
import { countCorpus, listCorpus } from "../../corpus/index.js";
import { checkSelection, expandInputs } from "../../corpus/options.js";
import { segmentingOf, UNCUT } from "../../corpus/segmenting/settings.js";
import { parseShard } from "../../corpus/shard.js";
import { checkOutput, namesStore } from "../../formats/destination.js";
import { PART, partName, SHARD, SPLIT } from "../../formats/names.js";
import { type CorpusJob, describeModel, kindOf } from "../../jobs/corpus-job.js";
import type { JobObserver, Tally } from "../../jobs/job.js";
import { recipeOf } from "../../recipes/recipe.js";
import { vadWeights } from "../../setup/vad-weights.js";
import { requireRecipe, requireSegmenting } from "../../store/description.js";
import { removeAll } from "../../store/files.js";
import { isStore, readStore, requireStoreOrEmpty, surveyStore, unfinishedShards } from "../../store/index.js";
import { RunLog } from "../../store/run-log.js";
import { finishedRuns } from "../../store/runs.js";
import { JOB_KEY_VARIABLE } from "./script.js";
import type { Work } from "./submission.js";

/** @throws {@link SpeechError} `INVALID_ARGUMENT` if the job's output can't take shards. */
export function corpusWork(job: CorpusJob, count: number): Work {
  const { out, task, fairseq } = job;
  if (out === undefined) throw usageError(`A submitted job needs --out: a store, or a file name with ${SHARD}.`);
  checkSelection(job.inputs, job.corpus);
  checkOutput(out, kindOf(task), 0, fairseq);
  return namesStore(out) ? storeWork(job, out, count) : fileWork(job, out, count);
}

function storeWork(job: CorpusJob, out: string, count: number): Work {
  const survey = async () => surveyStore(await readStore(out));
  return {
    async check(observer) {
      await requireStoreOrEmpty(out);
      const model = await checkedModel(job, observer);
      if (!isStore(out)) return;
      const store = await readStore(out);
      requireRecipe(store, kindOf(job.task), await recipeOf(model));
      requireSegmenting(store, segmentingOf(job.corpus));
    },
    unfinished: () => unfinishedShards(out, count),
    anySetAside: async () => (await survey()).failed > 0,
    async outgrown() {
      // The store counts segments, and only the work itself could count those of the corpus.
      if (job.corpus.segment !== undefined) return false;
      const { done, failed, dropped } = await survey();
      return (await countCorpus(job.inputs, job.corpus)) !== done + failed + dropped;
    },
  };
}

/** An output file does not say which job wrote it or how that ended, so each task records its run beside it. */
function fileWork(job: CorpusJob, out: string, count: number): Work {
  const { device, threads, quiet, ...model } = job.tokenizer;
  const key = hash("sha256", JSON.stringify([process.cwd(), { ...job, tokenizer: model }, count])).slice(0, 16);
  const folder = recordsOf(out);
  // A shard without utterances has no split to name a file by.
  const hasOutput = async (shard: number) =>
    (await hasFile(resolve(out).replaceAll(SHARD, `${shard}`).replaceAll(PART, partName(0)))) ||
    (out.includes(SPLIT) && (await countCorpus(job.inputs, { ...job.corpus, shard: `${shard}/${count}` })) === 0);
  const finishedShards = async () => {
    const finished = new Map<number, { setAside?: number }>();
    for (const [shard, run] of (await finishedRuns(folder, count, key)).entries()) {
      const record = run ?? (await olderRecord(folder, shard, key));
      if (record && (await hasOutput(shard))) finished.set(shard, record);
    }
    return finished;
  };
  return {
    recordAs: key,
    check: async (observer) => void (await checkedModel(job, observer)),
    unfinished: () => finishedShards().then((finished) => indicesBelow(count).filter((shard) => !finished.has(shard))),
    anySetAside: async () => [...(await finishedShards()).values()].some(({ setAside }) => setAside),
  };
}

/** In a task that `submit` started, records that its shard of the files has finished. Otherwise it does nothing. */
export async function recordIfSubmitted({ out, corpus }: CorpusJob, { setAside }: Tally): Promise<void> {
  const key = process.env[JOB_KEY_VARIABLE];
  if (!key || out === undefined || corpus.shard === undefined) return;
  const [folder, shard] = [recordsOf(out), parseShard(corpus.shard)];
  await removeAll(folder, [`${shard.index}`]);
  await (await RunLog.replace(folder, shard, key)).save({ finished: true, setAside });
}

/** The hidden folder for the run records. It is in the deepest folder that all the job's files share. */
function recordsOf(out: string): string {
  const path = resolve(out);
  const parent = dirname(`${path.slice(0, path.search(/\{(split|shard)\}/))}_`);
  return join(parent, `.${basename(path).slice(0, 48)}.${hash("sha256", path).slice(0, 16)}.receipts`);
}

/** Release 0.1.0 recorded a shard in a file named by its number, with the job's key and the exit status. */
async function olderRecord(folder: string, shard: number, key: string): Promise<{ setAside: number } | undefined> {
  const [recordedKey, status] = (await readFile(join(folder, `${shard}`), "utf8").catch(() => "")).trim().split(" ");
  return recordedKey === key ? { setAside: Number(status === "3") } : undefined;
}

async function checkedModel(job: CorpusJob, observer: JobObserver) {
  // Fail now for a missing input, because a task would only set it aside.
  const absent = expandInputs(job.inputs).find((input) => !isHubAddress(input) && !existsSync(input));
  if (absent !== undefined) throw new SpeechError("NO_INPUT", `${absent} does not exist. Check the path.`);
  for await (const _ of listCorpus(job.inputs, { ...job.corpus, ...UNCUT, onDownload: observer.download })) break;
  if (job.corpus.segment === "vad") await vadWeights(observer.download);
  const model = await describeModel(job, { onProgress: observer.download, onlyChecks: true });
  for (const warning of model.warnings) observer.warn(warning);
  return model;
}

/** Whether `path` exists, with any split's name in place of {split}. */
async function hasFile(path: string): Promise<boolean> {
  const at = path.indexOf(SPLIT);
  if (at < 0) return existsSync(path);
  const start = path.slice(path.lastIndexOf("/", at) + 1, at);
  for (const name of await readdir(path.slice(0, at - start.length)).catch(() => [])) {
    if (!name.startsWith(start)) continue;
    for (let end = start.length + 1; end <= name.length; end++) {
      if (existsSync(path.replaceAll(SPLIT, () => name.slice(start.length, end)))) return true;
    }
  }
  return false;
}
