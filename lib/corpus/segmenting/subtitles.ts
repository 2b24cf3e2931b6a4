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
  const refuse = (problem: string) => new SpeechError("MANIFEST_INVALID", `${path}${problem}`);
  const blocks: { start: number; end: number; lines: string[] }[] = [];
  let [size, isInCue, afterBlank] = [0, false, false];
  for await (const lines of readLineBatches(path, options)) {
    for (const { number, text: line, tooLong } of lines) {
      const text = line.trim();
      size += line.length + 1;
      if (tooLong || size > MOST_BYTES) throw refuse(": This is too large for subtitles. Check the file.");
      if (/^[\d:.,\s-]*-->/.test(text) && /\d/.test(text)) {
        const [start, end] = text.split("-->").map((side) => secondsOf(side.trim().split(/\s/)[0] ?? ""));
        if (start === undefined || end === undefined || !(end >= start)) {
          throw refuse(
            `, line ${number}: ${quote(text)} are not the times of a cue. Write them as 00:00:01,500 --> 00:00:03,000.`,
          );
        }
        // Without a blank line before it, the number of this cue was taken for text of the last.
        if (isInCue && /^\d+$/.test(blocks.at(-1)?.lines.at(-1) ?? "")) blocks.at(-1)?.lines.pop();
        blocks.push({ start, end, lines: [] });
        [isInCue, afterBlank] = [true, false];
      } else if (text === "") afterBlank = true;
      // A file whose line ends were doubled has a blank line after the times too.
      else if (isInCue && (!afterBlank || blocks.at(-1)?.lines.length === 0)) {
        blocks.at(-1)?.lines.push(text);
        afterBlank = false;
      } else isInCue = false;
    }
  }
  if (blocks.length === 0 && size > "WEBVTT".length + 64)
    throw refuse(": There is no cue in it. Give SRT or WebVTT subtitles.");
  const cues: Cue[] = [];
  for (const { start, end, lines } of blocks.sort((a, b) => a.start - b.start || a.end - b.end)) {
    const [cue, last] = [{ start, end, ...labelsOf(lines.join(" ")) }, cues.at(-1)];
    if (cue.text === "" || end === start) continue;
    if (last?.start !== start || last.end !== end) cues.push(cue);
    else cues[cues.length - 1] = { start, end, text: `${last.text} ${cue.text}` };
  }
  return cues;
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
