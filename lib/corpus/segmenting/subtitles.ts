// The cues of an SRT or WebVTT file beside a recording.

import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { quote, SpeechError } from "../../core/index.js";
import type { TextOptions } from "../../io/encoding.js";
import { readLineBatches } from "../../io/lines.js";
import { withoutExtension } from "../audio-names.js";

/** Ten hours of speech take about a megabyte. */
const MOST_BYTES = 64 << 20;
const TIME = /^(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,9}))?$/;
/** It takes a mistyped arrow too, so that such a cue is refused and does not pass for text. */
const LOOKS_LIKE_TIMES = /^(\d[\d:.,\s-]{0,40}-->|(\d{1,3}:){1,2}\d\d[.,]\d+\D{1,9}\d{1,3}:\d)/;
const ENTITIES: Record<string, string> = {
  amp: "&",
  lt: "<",
  gt: ">",
  nbsp: " ",
  quot: '"',
  apos: "'",
  "#39": "'",
  lrm: "",
  rlm: "",
};

export interface Cue {
  /** In seconds. */
  start: number;
  end: number;
  text: string;
  speaker?: string;
}

type Block = Pick<Cue, "start" | "end"> & { lines: string[] };

/** Finds a.srt or a.vtt beside a.wav, or else the only file like a.en.vtt. */
export async function subtitlesBeside(audio: string): Promise<string> {
  const [folder, stem] = [dirname(audio), withoutExtension(basename(audio))];
  const paths = [stem, basename(audio)].flatMap((name) =>
    ["srt", "vtt", "SRT", "VTT"].map((kind) => join(folder, `${name}.${kind}`)),
  );
  for (const path of paths) if ((await stat(path).catch(() => undefined))?.isFile()) return path;
  const isInALanguage = (name: string) =>
    name.startsWith(stem) && /^\.[a-z]{2,3}([-_]\w+)*\.(srt|vtt)$/i.test(name.slice(stem.length));
  const others = (await readdir(folder).catch(() => [])).filter(isInALanguage).sort();
  if (others.length === 1) return join(folder, others[0] as string);
  const problem =
    others.length === 0 ? "There are no subtitles beside it" : `It has several subtitles: ${others.join(", ")}`;
  throw new SpeechError(
    "MANIFEST_INVALID",
    `${audio}: ${problem}. Put those to use beside it, as ${stem}.srt or ${stem}.vtt.`,
  );
}

/**
 * Gives the cues that have a text, in order of time. Those with the same times become one.
 * @throws {@link SpeechError} `MANIFEST_INVALID`
 */
export async function readCues(path: string, options: TextOptions): Promise<Cue[]> {
  const blocks = await readBlocks(path, options);
  const cues: Cue[] = [];
  for (const { start, end, lines } of blocks.sort((a, b) => a.start - b.start || a.end - b.end)) {
    const [cue, last] = [{ start, end, ...labelsOf(lines.join(" ")) }, cues.at(-1)];
    if (cue.text === "") continue;
    if (end === start) {
      options.warn?.(`no time ${path}`, `${path}: The cue at ${start} s lasts no time, so its text is left out.`);
    } else if (last?.start !== start || last.end !== end) cues.push(cue);
    else cues[cues.length - 1] = { start, end, text: `${last.text} ${cue.text}` };
  }
  if (cues.length === 0) throw invalid(path, "There is no cue with a text in it. Give SRT or WebVTT subtitles.");
  return cues;
}

/** A cue's text runs to the next times, and not to a blank line, since some programs double all line ends. */
async function readBlocks(path: string, options: TextOptions): Promise<Block[]> {
  const blocks: Block[] = [];
  let size = 0;
  let [isVtt, isNumbered, isInRemark, afterBlank] = [false, false, false, false];
  let previous = { text: "", afterBlank: true, isKept: false };
  for await (const lines of readLineBatches(path, options)) {
    for (const { number, text: line, tooLong } of lines) {
      const text = line.trim();
      size += line.length + 1;
      if (tooLong || size > MOST_BYTES) throw invalid(path, "This is too large for subtitles. Check the file.");
      if (text === "") {
        afterBlank = true;
        continue;
      }
      isVtt ||= blocks.length === 0 && text.startsWith("WEBVTT");
      if (afterBlank) isInRemark = isVtt && /^(NOTE|STYLE|REGION)(\s|$)/.test(text);
      const isTimes = LOOKS_LIKE_TIMES.test(text);
      if (isTimes) {
        // The line before the times may be this cue's number or name, and no text of the last cue.
        const isNumber = /^\d+$/.test(previous.text);
        if (blocks.length === 0) isNumbered = isNumber && !isVtt;
        const isName = !afterBlank && (isNumber || (isVtt && previous.afterBlank));
        if (previous.isKept && (isName || (isNumber && isNumbered))) blocks.at(-1)?.lines.pop();
        blocks.push({ ...timesOf(text, `${path}, line ${number}`), lines: [] });
        isInRemark = false;
      }
      previous = { text, afterBlank, isKept: !isTimes && !isInRemark };
      if (previous.isKept) blocks.at(-1)?.lines.push(text);
      afterBlank = false;
    }
  }
  return blocks;
}

function timesOf(line: string, place: string): Pick<Cue, "start" | "end"> {
  const [start, end] = line.split("-->").map((side) => secondsOf(side.trim().split(/\s/)[0] ?? ""));
  if (start !== undefined && end !== undefined && end >= start) return { start, end };
  throw invalid(place, `${quote(line)} are not the times of a cue. Write them as 00:00:01,500 --> 00:00:03,000.`);
}

function invalid(place: string, problem: string): SpeechError {
  return new SpeechError("MANIFEST_INVALID", `${place}: ${problem}`);
}

function secondsOf(time: string): number {
  const [, hours = 0, minutes, seconds, fraction = 0] = TIME.exec(time) ?? [];
  return Number(`${3600 * Number(hours) + 60 * Number(minutes) + Number(seconds)}.${fraction}`);
}

/** Takes off the tags of both formats. WebVTT's `<v Name>` gives the speaker. */
function labelsOf(marked: string): Pick<Cue, "text" | "speaker"> {
  const voices = new Set(Array.from(marked.matchAll(/<v(?:\.[\w.-]*)? ([^<>]+)>/g), ([, name = ""]) => name.trim()));
  const text = marked
    .replace(/<\/?[a-z\d][^<>]*>|\{\\[^{}]*\}/gi, "")
    .replace(/&(#?\w+);/g, (entity, name) => (Object.hasOwn(ENTITIES, name) ? (ENTITIES[name] as string) : entity))
    .replace(/\s+/g, " ")
    .trim();
  return voices.size === 1 ? { text, speaker: [...voices][0] } : { text };
}
