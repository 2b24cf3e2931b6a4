// The phones of each utterance: from TextGrids, a CTM, or labels for each frame as fairseq keeps them.

import { basename, extname, join } from "node:path";
import { SpeechError } from "../../core/index.js";
import { hasAudioExtension } from "../../corpus/audio-names.js";
import { walk } from "../../corpus/walk.js";
import { withExtension } from "../../formats/names.js";
import { headLines, readLines } from "../../io/lines.js";
import { statIfPresent } from "../../io/source.js";
import { type Interval, readTextGrid } from "./textgrid.js";

/** This is enough for ten hours of labels at 100 a second. */
const MOST_LINE_LENGTH = 50_000_000;
const CTM_LINE = /^\s*(\S+)\s+\S+\s+(\d*\.?\d+(?:e[-+]?\d+)?)\s+(\d*\.?\d+(?:e[-+]?\d+)?)\s+(\S+)(\s+\S+){0,3}\s*$/i;

export type Alignment = { intervals: Interval[] } | { labels: string[] };

type Loader = () => Promise<Alignment>;

export interface Alignments {
  /** @param position - The utterance's index in the store, which is used for alignments that have no ids. */
  find(id: string, position: number): Promise<Alignment> | undefined;
  /** The number of alignments without an id, if there are any. */
  unnamedCount?: number;
}

/** @throws {@link SpeechError} `ALIGNMENTS_INVALID`, here or from `find`. */
export async function openAlignments(paths: readonly string[], tier?: string): Promise<Alignments> {
  const named = new Map<string, Loader>();
  const unnamed: Loader[] = [];
  for (const path of paths) {
    const stats = await statIfPresent(path);
    if (!stats)
      throw new SpeechError("ALIGNMENTS_INVALID", `${path} does not exist. Check the path after --alignments.`);
    const textGrid = (file: string) => async () => ({ intervals: await readTextGrid(file, tier) });
    if (stats.isDirectory()) {
      for await (const { relative } of walk(path, { enter: () => true, onSkipped() {} })) {
        if (/\.textgrid$/i.test(relative)) named.set(withExtension(relative, ""), textGrid(join(path, relative)));
      }
      continue;
    }
    const head = (await headLines(path)).map(({ text }) => text).filter((text) => !text.startsWith(";;"));
    const looksLikeCtm = head.length > 0 && head.every((text) => /\.\d/.test(CTM_LINE.exec(text)?.[3] ?? ""));
    const hasIds = head.some((text) => text.trim().includes("\t"));
    if (head[0]?.includes("ooTextFile")) named.set(basename(path, extname(path)), textGrid(path));
    else if (/\.ctm(\.gz)?$/i.test(path) || looksLikeCtm) await readCtm(path, named);
    else await readFrameLabels(path, hasIds, named, unnamed);
  }
  if (named.size + unnamed.length === 0) {
    const cure = "Give a folder of TextGrids, a CTM, or a file with a line of labels for each utterance.";
    throw new SpeechError("ALIGNMENTS_INVALID", `There are no alignments in ${paths.join(", ")}. ${cure}`);
  }
  // Only one side's ids may include folders, so also match by base name. An ambiguous base name matches nothing.
  const byName = new Map<string, Loader | undefined>();
  for (const [id, loader] of named) byName.set(basename(id), byName.has(basename(id)) ? undefined : loader);
  return {
    find: (id, position) => (named.get(id) ?? byName.get(basename(id)) ?? unnamed[position])?.(),
    unnamedCount: unnamed.length || undefined,
  };
}

/** Each line is an id, a channel, a start, a duration and a label. */
async function readCtm(path: string, named: Map<string, Loader>): Promise<void> {
  const found = new Map<string, Interval[]>();
  for await (const { number, text } of readLines(path)) {
    if (/^\s*(;;|$)/.test(text)) continue;
    const [, id, start, duration, label] = CTM_LINE.exec(text) ?? [];
    if (id === undefined || label === undefined) {
      const cure = "Write an id, a channel, a start, a duration and a label.";
      throw new SpeechError("ALIGNMENTS_INVALID", `${path}, line ${number}, is not a line of a CTM. ${cure}`);
    }
    const intervals = found.get(id) ?? [];
    found.set(id, intervals);
    intervals.push({ start: Number(start), end: Number(start) + Number(duration), label });
  }
  for (const [id, intervals] of found) named.set(id, async () => ({ intervals }));
}

/** Labels have commas or spaces between them. A line may lead with an id and a tab. */
async function readFrameLabels(path: string, hasIds: boolean, named: Map<string, Loader>, unnamed: Loader[]) {
  let blanks = 0;
  for await (const { number, text, tooLong } of readLines(path, MOST_LINE_LENGTH)) {
    const tab = hasIds ? text.indexOf("\t") : -1;
    if (text.trim() === "" && !tooLong) {
      blanks++;
      continue;
    }
    if (tooLong || (hasIds && tab < 0)) {
      const problem = tooLong ? `is over ${MOST_LINE_LENGTH} characters` : "has no tab after its id, as other lines do";
      throw new SpeechError("ALIGNMENTS_INVALID", `${path}, line ${number}, ${problem}. Correct it.`);
    }
    const loader = async () => ({ labels: text.slice(tab + 1).match(/[^\s,"]+/g) ?? [] });
    if (hasIds) {
      const field = text.slice(0, tab).trim();
      const id = field.replace(/^"(.*)"$/, "$1");
      named.set(hasAudioExtension(id) ? withExtension(id, "") : id, loader);
    } else {
      // A blank line keeps an utterance's place, unless nothing follows it.
      for (; blanks > 0; blanks--) unnamed.push(async () => ({ labels: [] }));
      unnamed.push(loader);
    }
  }
}
