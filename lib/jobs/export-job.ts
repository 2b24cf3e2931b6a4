// Writes stores as any file that `--out` names, through the formats that `tokenize` uses.

import { existsSync } from "node:fs";
import { dirname } from "node:path";
import {
  counted,
  type ExportOptions,
  type ExportSummary,
  listed,
  SpeechError,
  throwIfAborted,
  usageError,
} from "../core/index.js";
import { commonRoot } from "../corpus/common-root.js";
import { checkFileOutput, openSink } from "../formats/destination.js";
import { refuseReducedLabels, type Training } from "../formats/hubert-labels.js";
import { SPLIT } from "../formats/names.js";
import { parquet } from "../formats/parquet.js";
import type { Packing } from "../formats/sequences.js";
import type { Row } from "../formats/sink.js";
import { formatOf } from "../formats/table.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { recall } from "../recipes/model-paths.js";
import { Sequencer } from "../sequences/sequencer.js";
import { type Template, templateOf } from "../sequences/template.js";
import { type Conversion, conversionOf } from "../store/conversion.js";
import { adviceToKeepBoth, isStore, recipeOfResult, type Store, type Survey } from "../store/index.js";
import { readAlike, Selection } from "../store/selection.js";
import { TextTokenizer } from "../text/text-tokenizer.js";
import { type JobObserver, newTally } from "./job.js";

/** Without `out`, the rows go to stdout. */
export type ExportJob = Partial<Omit<ExportOptions, "signal" | "onProgress" | "onSetAside" | "quiet">>;

/** The columns of a file of sequences, which a kept field can't have too. */
const SEQUENCE_COLUMNS = ["input_ids", "lengths", "ids"];

/** If it throws, no earlier result has been touched. */
export async function runExportJob(
  paths: readonly string[],
  job: ExportJob,
  observer: JobObserver,
): Promise<ExportSummary> {
  const { out, fairseq, partial, pack } = job;
  const { signal, warn } = observer;
  throwIfAborted(signal);
  const template = checkedTemplate(job);
  const stores = await readAlike(paths);
  const [store] = stores;
  checkFileOutput(out, store.layout.kind, undefined, fairseq);
  refuseOverwriting(out, [job.bpe, job.textTokenizer, ...Object.values(await recall(store.recipe.fingerprint))]);
  const splits = job.split === undefined ? undefined : [job.split].flat();
  if (splits?.length === 0) throw usageError("--split names no split. Name one, or leave it out for all.");
  if (out !== undefined && formatOf(out) === parquet && isStore(dirname(out))) {
    throw usageError(
      `--out ${out}: A reader of the store would take this file for one of its parts. Name another folder.`,
    );
  }
  const selection = await Selection.of(stores, { splits, partial, warn });
  const conversion = await conversionOf(store, job, warn);
  const { layout, recipe, convert } = conversion;
  const sequencer = template && (await sequencerOf(template, job, { ...store, layout, recipe }, selection, observer));
  const sequences: Packing | undefined = sequencer && { length: pack, rows: 0 };
  const description = recipeOfResult({ ...store, layout, recipe, segmenting: selection.segmenting });
  const sink = await openSink(out, {
    layout: sequencer ? { kind: "tokens", codebooks: 1, codebookSize: sequencer.record.vocabSize } : layout,
    recipe: async () => ({ ...description, sequences: sequencer?.record }),
    fields: selection.fields,
    training: fairseq ? await trainingOf(selection.surveys, conversion) : undefined,
    sequences,
    inputs: selection.surveys.flatMap(({ inputs }) => [...(inputs?.own ?? []), ...(inputs?.earlier ?? [])]),
    warn,
  });

  const tally = newTally(() => undefined, selection.total);
  let [alreadySetAside, tokens] = [0, 0];
  const writtenSplits = new Set<string>();
  const setAside = (row: Row, error: SpeechError): Row => {
    observer.setAside(row.id, error);
    return { ...row, data: undefined, runLengths: undefined, samples: undefined, error };
  };
  try {
    observer.started("cpu", undefined, tally);
    await selection.forEach(async (stored, { path }, clash) => {
      throwIfAborted(signal);
      if (fairseq) requirePlace(stored, path);
      if (stored.error) alreadySetAside++;
      let row = clash ? setAside(stored, clash) : convert(stored);
      try {
        if (sequencer && row.data instanceof Int32Array) row.data = sequencer.sequenceOf(row, row.data);
      } catch (error) {
        if (!(error instanceof SpeechError)) throw error;
        row = setAside(row, error);
      }
      tally[row.data ? "done" : row.error ? "setAside" : "dropped"]++;
      tokens += row.data?.length ?? 0;
      if (row.data) writtenSplits.add(row.split);
      // Packed rows have no place that an utterance could keep.
      if (row.data || pack === undefined) await sink.write(row);
    });
    const setAsideNow = tally.setAside - alreadySetAside;
    if (tally.done === 0 && setAsideNow > 0) {
      throw new SpeechError("NO_INPUT", "Every utterance was set aside, so nothing was written. Mend what they name.");
    }
    throwIfAborted(signal);
    const files = await sink.commit();
    for (const survey of selection.surveys) warnOfLeftOut(survey, warn);
    if (sequencer && !splits && writtenSplits.size > 1 && !out?.includes(SPLIT)) {
      warn(`The splits ${listed([...writtenSplits])} are mixed. Put ${SPLIT} in --out, or choose with --split.`);
    }
    const totals = sequencer && { rows: sequences?.rows ?? 0, tokens, vocabSize: sequencer.record.vocabSize };
    const { done, dropped } = tally;
    return { done, dropped, setAside: setAsideNow, alreadySetAside, files, ...(totals && { sequences: totals }) };
  } catch (error) {
    await sink.discard();
    throw error;
  }
}

function checkedTemplate({ template, offset, textTokenizer, pack, fairseq }: ExportJob): Template | undefined {
  if (template !== undefined && fairseq)
    throw usageError("HuBERT's labels are no sequences. Leave out --template or --fairseq.");
  if (template !== undefined) return templateOf(template);
  if ((offset ?? textTokenizer ?? pack) === undefined) return undefined;
  throw usageError("--offset, --text-tokenizer and --pack shape sequences, so give --template too, such as '{audio}'.");
}

async function sequencerOf(
  template: Template,
  { textTokenizer, offset, pack, out }: ExportJob,
  { path, layout, recipe, sampleRate }: Store,
  { fields }: Selection,
  { signal, download, warn }: JobObserver,
): Promise<Sequencer> {
  if (layout.kind !== "tokens") throw usageError(`${path} holds features, and --template takes tokens.`);
  const taken = SEQUENCE_COLUMNS.find((name) => fields.has(name));
  if (taken !== undefined && pack === undefined) {
    const cure = "Run the job again with a --keep that lacks it, which only relabels.";
    throw usageError(`${path} has kept a field ${taken}, and sequences need that name. ${cure}`);
  }
  const hub = { signal, onProgress: download };
  const tokenizer = textTokenizer === undefined ? undefined : await TextTokenizer.load(textTokenizer, hub);
  refuseOverwriting(out, [tokenizer?.path]);
  const { codebooks, codebookSize = 0, strides } = layout;
  const origin = { place: path, family: recipe.encoder.family, sampleRate, isReduced: !!(recipe.dedup || recipe.bpe) };
  const codec = { ...origin, codebooks, codebookSize, strides };
  return Sequencer.create(template, codec, { tokenizer, offset, pack, fields: fields.keys(), warn });
}

async function trainingOf(surveys: Survey[], { layout, recipe }: Conversion): Promise<Training> {
  if (recipe.dedup || recipe.bpe) refuseReducedLabels("Give --restore, and no --dedup or --bpe.");
  // A store does not record a very long list of inputs. The root of the disk is above those too.
  const inputs = surveys.flatMap(({ inputs }) => inputs?.own ?? "/");
  const codebookSize = layout.kind === "tokens" ? (layout.codebookSize ?? 0) : 0;
  return { root: await commonRoot(inputs.filter(existsSync)), inputs, codebookSize };
}

function requirePlace({ id, data, source }: Row, store: string): void {
  if (!data || source !== undefined) return;
  const cures = [
    "If it is a file of its own, run the store's job again: that records the paths, and tokenizes nothing anew.",
    "fairseq can't train on a Parquet row, a tar member or a segment.",
  ];
  throw usageError(`--fairseq needs the audio file of ${id}, which ${store} does not name. ${cures.join(" ")}`);
}

function warnOfLeftOut({ store, finished, leftOver, inputs }: Survey, warn: (message: string) => void): void {
  if (!finished) warn(`${store.path} is unfinished. What is not done yet is left out, and keeps no place.`);
  if (leftOver === 0) return;
  warn(
    `Left out ${counted(leftOver, "utterance")} that the latest run did not list. ${adviceToKeepBoth(store, inputs)}`,
  );
}
