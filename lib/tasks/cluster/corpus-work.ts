// `tokenize` and `features` as work for a job array.

import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { SpeechError } from "../../core/errors.js";
import { indicesBelow } from "../../core/numbers.js";
import { countCorpus, listCorpus } from "../../corpus/index.js";
import { checkSelection } from "../../corpus/options.js";
import { checkOutput, namesStore } from "../../formats/destination.js";
import { SHARD, SPLIT } from "../../formats/names.js";
import { type CorpusJob, describeModel, kindOf } from "../../jobs/corpus-job.js";
import type { JobObserver } from "../../jobs/job.js";
import { recipeOf } from "../../recipes/recipe.js";
import { requireRecipe } from "../../store/description.js";
import { isStore, readStore, requireStoreOrEmpty, surveyStore, unfinishedShards } from "../../store/index.js";
import type { Work } from "./submission.js";

/** @throws {@link SpeechError} `INVALID_ARGUMENT` if the job's output can't take shards. */
export function corpusWork(job: CorpusJob, count: number): Work {
  const { out, task, fairseq } = job;
  if (out === undefined) {
    throw new SpeechError("INVALID_ARGUMENT", `A submitted job needs --out: a store, or a file name with ${SHARD}.`);
  }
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
      if (isStore(out)) requireRecipe(await readStore(out), kindOf(job.task), await recipeOf(model));
    },
    unfinished: () => unfinishedShards(out, count),
    anySetAside: async () => (await survey()).failed > 0,
    async outgrown() {
      const { done, failed, dropped } = await survey();
      return (await countCorpus(job.inputs, job.corpus)) !== done + failed + dropped;
    },
  };
}

/** A file does not tell of which job it is a shard, nor how that ended. So each task leaves a receipt. */
function fileWork(job: CorpusJob, out: string, count: number): Work {
  const { device, threads, quiet, ...model } = job.tokenizer;
  const key = hash("sha256", JSON.stringify([process.cwd(), { ...job, tokenizer: model }, count])).slice(0, 16);
  const path = resolve(out);
  const parent = dirname(`${path.slice(0, path.search(/\{(split|shard)\}/))}_`);
  const folder = join(parent, `.${basename(path).slice(0, 48)}.${hash("sha256", path).slice(0, 16)}.receipts`);
  const statusOf = async (shard: number) => {
    const [its, status] = (await readFile(join(folder, `${shard}`), "utf8").catch(() => "")).trim().split(" ");
    if (its !== key) return undefined;
    if (await hasFile(path.replaceAll(SHARD, `${shard}`))) return status;
    // A shard without utterances has no split to name a file by.
    const share = { ...job.corpus, shard: `${shard}/${count}` };
    return out.includes(SPLIT) && (await countCorpus(job.inputs, share)) === 0 ? status : undefined;
  };
  const statuses = async () => {
    const all = [];
    for (const shard of indicesBelow(count)) all.push(await statusOf(shard));
    return all;
  };
  return {
    receipts: { folder, key },
    check: async (observer) => void (await checkedModel(job, observer)),
    unfinished: async () => (await statuses()).flatMap((status, shard) => (status === undefined ? [shard] : [])),
    anySetAside: async () => (await statuses()).includes("3"),
  };
}

async function checkedModel(job: CorpusJob, observer: JobObserver) {
  // A task would only set such an input aside.
  const absent = job.inputs.find((input) => !input.startsWith("hf://") && !existsSync(input));
  if (absent !== undefined) throw new SpeechError("NO_INPUT", `${absent} does not exist. Check the path.`);
  for await (const _ of listCorpus(job.inputs, { ...job.corpus, onDownload: observer.download })) break;
  const model = await describeModel(job, observer.download);
  for (const warning of model.warnings) observer.warn(warning);
  return model;
}

/** Whether there is a file of this name, for any split. */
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
