import { readFile, stat } from "node:fs/promises";
import { quote, SpeechError, systemCodeOf } from "../../core/index.js";
import { decodeText } from "../../io/encoding.js";

const MOST_BYTES = 256 << 20;

/** A labelled stretch of time, in seconds. */
export interface Interval {
  start: number;
  end: number;
  label: string;
}

/**
 * Reads one interval tier of a Praat TextGrid, in the long or the short text format.
 * @param wanted - The tier's name. The default is the first tier with "phon" in its name, or the only tier.
 */
export async function readTextGrid(path: string, wanted?: string): Promise<Interval[]> {
  const refuse = (cause: string, cure = "Save it from Praat as a text file") =>
    new SpeechError("ALIGNMENTS_INVALID", `${path} ${cause}. ${cure}.`);
  if (((await stat(path).catch(() => undefined))?.size ?? 0) > MOST_BYTES)
    throw refuse(`is over ${MOST_BYTES >> 20} MB`);
  const unreadable = (error: unknown) => Promise.reject(refuse(`can't be read (${systemCodeOf(error)})`, "Check it"));
  const values = valuesIn(decodeText(await readFile(path).catch(unreadable)));
  const take = <Type>(type: string): Type => {
    const { value } = values.next();
    if (typeof value !== type) throw refuse("is cut short, or is not a TextGrid");
    return value as Type;
  };
  const [number, string] = [() => take<number>("number"), () => take<string>("string")];
  if (!string().startsWith("ooTextFile") || string() !== "TextGrid") throw refuse("is not a TextGrid");
  const skipRange = () => [number(), number()];
  skipRange();
  const tiers: { name: string; intervals: Interval[] }[] = [];
  for (let left = number(); left > 0; left--) {
    const [hasIntervals, name] = [string() === "IntervalTier", string()];
    skipRange();
    const intervals: Interval[] = [];
    for (let count = number(); count > 0; count--) {
      const start = number();
      intervals.push({ start, end: hasIntervals ? number() : start, label: string().trim() });
    }
    if (hasIntervals) tiers.push({ name, intervals });
  }
  const tier =
    wanted === undefined
      ? (tiers.find(({ name }) => /phon/i.test(name)) ?? (tiers.length === 1 ? tiers[0] : undefined))
      : tiers.find(({ name }) => name === wanted);
  if (tier) return tier.intervals;
  const names = tiers.slice(0, 10).map(({ name }) => quote(name));
  const problem = `has no tier ${wanted === undefined ? "of phones" : quote(wanted)}`;
  throw refuse(problem, `Give --tier one of: ${names.join(", ")}`);
}

/** Yields the numbers and quoted strings. Like Praat, it ignores all else, and the rest of a line after "!". */
function* valuesIn(text: string): Generator<string | number, void> {
  const token = /"|![^\r\n]*|[^\s"=]+/g;
  for (let found = token.exec(text); found; found = token.exec(text)) {
    if (found[0] !== '"') {
      if (/^[-+.\d]/.test(found[0]) && Number.isFinite(Number(found[0]))) yield Number(found[0]);
      continue;
    }
    // A quote within a text is doubled.
    let end = text.indexOf('"', token.lastIndex);
    while (end >= 0 && text[end + 1] === '"') end = text.indexOf('"', end + 2);
    if (end < 0) return;
    yield text.slice(token.lastIndex, end).replaceAll('""', '"');
    token.lastIndex = end + 1;
  }
}
