// What a report is about: a store, or any file of tokens.

import { type JsonObject, SpeechError } from "../../core/index.js";
import type { Row } from "../../formats/sink.js";
import type { Recipe } from "../../recipes/recipe.js";
import { isStore, leftOverWarning, readRows, readTokenStore, storeReduction, surveyStore } from "../../store/index.js";
import { findBpe, framesOf, openTokens, statedShapeOf } from "../../store/token-source.js";
import { restore } from "../../tokens/reduction.js";

/** A report counts each code, so a stray huge number must not size its tables. */
const MOST_CELLS = 2 ** 26;

export interface JudgedRow extends Pick<Row, "id" | "text" | "duration" | "error"> {
  /** Undefined in a file that has no splits. */
  split?: string;
  /** Its split, its speaker and its kept fields. */
  labels: JsonObject;
  /** `[codebooks, frames]`, with dedup and BPE undone. Undefined for a row that was set aside or dropped. */
  frames?: Int32Array;
  /** The number of its tokens as they are stored. */
  stored: number;
}

export interface Subject {
  recipe?: Recipe;
  codebooks: number;
  strides?: number[];
  /** The number of codes, and of the ids that are stored, which differs after BPE. */
  codes: number;
  ids: number;
  /** NaN if it is not known. */
  frameRate: number;
  finished: boolean;
  warnings: string[];
  rows(): AsyncGenerator<JudgedRow>;
}

export function openSubject(path: string, frameRate?: number): Promise<Subject> {
  return isStore(path) ? storeSubject(path) : fileSubject(path, frameRate);
}

async function storeSubject(path: string): Promise<Subject> {
  const store = await readTokenStore(path);
  const { recipe, frameRate, layout } = store;
  const { codebooks, strides, codebookSize: ids = 0 } = layout;
  const reduction = await storeReduction(store);
  const survey = await surveyStore(store);
  const warnings = [
    ...(survey.finished ? [] : ["The store is unfinished. This is of what is done so far."]),
    ...survey.index.damaged.map((name) => `${name} is damaged, so its rows are left out.`),
    ...(survey.leftOver > 0 ? [leftOverWarning(store, survey.leftOver, survey.inputs)] : []),
  ];
  async function* rows(): AsyncGenerator<JudgedRow> {
    for await (const { id, split, text, speaker, fields, start, end, duration, error, data, runLengths } of readRows(
      survey,
    )) {
      const frames = data instanceof Int32Array ? restore({ data, runLengths }, reduction) : undefined;
      const labels = { split, speaker, text, start, end, ...fields, duration };
      yield { id, split, text, duration, error, labels, frames, stored: data?.length ?? 0 };
    }
  }
  const codes = reduction.bpe?.bpe.codeIds.length ?? ids;
  return { recipe, codebooks, strides, codes, ids, frameRate, finished: survey.finished, warnings, rows };
}

/** A file need not state its shape, so it is read once to find that. */
async function fileSubject(path: string, givenRate: number | undefined): Promise<Subject> {
  const source = await openTokens(path, { withLabels: true });
  await findBpe(source);
  const { recipe } = source;
  const seen = { codebooks: 0, most: -1, frames: 0, seconds: 0, isCoded: false, strides: recipe?.strides };
  async function* rows(): AsyncGenerator<JudgedRow> {
    for await (const entry of source.entries()) {
      const { id, split, labels = {} } = entry;
      const { tokens, shape, strides, coded, stored } = await framesOf(entry, source);
      const duration = typeof labels.duration === "number" ? labels.duration : undefined;
      const text = typeof labels.text === "string" ? labels.text : undefined;
      if (tokens.length > 0) {
        seen.codebooks ||= shape[0];
        if (shape[0] !== seen.codebooks)
          throw invalid(path, `${id} has ${shape[0]} codebooks, and an earlier row ${seen.codebooks}`);
        seen.isCoded ||= coded === true;
        seen.strides ??= strides && [...strides];
      }
      yield {
        id,
        split,
        text,
        duration,
        labels: { split, ...labels },
        frames: tokens.length > 0 ? tokens : undefined,
        stored,
      };
    }
  }
  for await (const { id, frames, duration } of rows()) {
    for (const code of frames ?? []) {
      if (code < 0 || code * seen.codebooks >= MOST_CELLS) throw invalid(path, `${id} has the code ${code}`);
      seen.most = Math.max(seen.most, code);
    }
    if (frames && duration)
      [seen.frames, seen.seconds] = [seen.frames + frames.length / seen.codebooks, seen.seconds + duration];
  }
  if (seen.codebooks === 0)
    throw new SpeechError("NO_INPUT", `${path} is no store, and holds no tokens. Check the path.`);

  const stated = await statedShapeOf(path);
  const frameRate = givenRate ?? stated?.frameRate ?? seen.frames / seen.seconds;
  const codes = Math.max(seen.most + 1, source.reduction?.bpe?.bpe.codeIds.length ?? stated?.codebookSize ?? 0);
  const warnings = [
    !stated && `The file does not state its codebook's size, which is taken to be ${codes}, from its highest code.`,
    Number.isNaN(frameRate) && "The file does not state its frame rate, so times are left out. Give --frame-rate.",
    seen.isCoded && "The tokens are the ids of a BPE that is not known here, and are counted as they are.",
  ].filter((warning) => typeof warning === "string");
  const { codebooks, strides } = seen;
  return {
    recipe,
    codebooks,
    strides,
    codes,
    ids: stated?.codebookSize ?? codes,
    frameRate,
    finished: true,
    warnings,
    rows,
  };
}

function invalid(path: string, problem: string): SpeechError {
  return new SpeechError("TOKENS_INVALID", `${path}: ${problem}. Give the tokens of one model.`);
}
