import { counted, printable } from "../../core/index.js";
import type { Comparison } from "./compare.js";
import type { Report } from "./report.js";
import type { Group, View } from "./views.js";

const LISTED_VALUES = 8;

type Rows = [name: string, value: string][];

const whole = (value: number) => Math.round(value).toLocaleString("en-US");
const utterances = (count: number) => counted(count, "utterance", whole(count));

/** Never rounds up to 100%, which would claim that nothing differs. */
export const percent = (share: number, digits = 1): string =>
  `${Math.min(100 * share, share < 1 ? 100 - 10 ** -digits : 100).toFixed(digits)}%`;

/** The headline figures, for the terminal and the page alike. */
export function summaryOf(report: Report): Rows {
  const { durations, runLengths, codebooks, codebookSize, phones, failures } = report;
  const causes = Object.entries(failures.byCode).map(([code, count]) => `${whole(count)} ${code}`);
  const seconds = (value: number) => `${value.toFixed(1)} s`;
  const isTimed = !Number.isNaN(report.frameRate);
  const candidates: (Rows[number] | false)[] = [
    report.model !== null && ["Model", report.model],
    ["Speech", amountOf(report)],
    isTimed && [
      "Durations",
      `${seconds(durations.min)} to ${seconds(durations.max)}, median ${seconds(durations.median)}`,
    ],
    ["Failures", causes.join(", ") || "none"],
    report.dropped > 0 && ["Dropped", `${whole(report.dropped)}, by a filter`],
    ["Tokens", whole(report.tokens) + (isTimed ? `, ${report.tokensPerSecond.toFixed(1)} a second` : "")],
    isTimed && ["Bitrate", `${whole(report.bitrate)} bit/s; by the codes' entropy, ${whole(report.entropyBitrate)}`],
    ["Run lengths", `mean ${runLengths.mean.toFixed(2)} frames, longest ${runLengths.max}`],
  ];
  const rows = candidates.filter((row) => row !== false);
  for (const [book, { used, perplexity, pnmi, phonePurity = 0, clusterPurity = 0 }] of codebooks.entries()) {
    const name = codebooks.length > 1 ? `Codebook ${book}` : "Code usage";
    const usage = `${used} of ${codebookSize} codes (${percent(used / codebookSize)})`;
    rows.push([name, `${usage}, perplexity ${perplexity.toFixed(1)}`]);
    const purities = `phone purity ${phonePurity.toFixed(4)}, cluster purity ${clusterPurity.toFixed(4)}`;
    if (pnmi !== undefined) rows.push(["", `PNMI ${pnmi.toFixed(4)}, ${purities}`]);
  }
  const aligned = phones && `${utterances(phones.utterances)}, ${whole(phones.frames)} frames, ${phones.labels} labels`;
  if (aligned) rows.push(["Alignments", aligned]);
  return rows;
}

function amountOf({ utterances: count, hours }: Pick<Group, "utterances" | "hours">): string {
  return utterances(count) + (Number.isNaN(hours) ? "" : `, ${hours.toFixed(hours < 10 ? 3 : 1)} hours`);
}

/** A small group would show as no hours at all. */
export function sizeOf(group: Group): string {
  return group.hours < 0.1 ? `${utterances(group.utterances)}, ${(3600 * group.hours).toFixed(1)} s` : amountOf(group);
}

/** Says how many values a field has, and where its numbers lie. */
export function outlineOf({ values, isCapped, range }: View): string {
  const short = (value: number) => Number(value.toPrecision(4));
  const spread = range ? `, from ${short(range.min)} to ${short(range.max)}, mean ${short(range.mean)}` : "";
  return `${isCapped ? "over " : ""}${counted(values, "value", whole(values))}${spread}`;
}

/** @param asked - The views that are listed whole. */
export function reportText(report: Report, asked: readonly string[] = []): string {
  const warnings = report.warnings.map((warning): Rows[number] => ["Warning", warning]);
  const store = report.store + (report.fingerprint === null ? "" : `, recipe ${report.fingerprint.slice(0, 12)}`);
  const views = Object.entries(report.by).flatMap(([name, view]) => viewRows(name, view, asked.includes(name)));
  return table([["Store", store], ...summaryOf(report), ...views, ...warnings]);
}

function viewRows(name: string, view: View, isAsked: boolean): Rows {
  const isMeasure = view.range !== undefined && view.values > LISTED_VALUES;
  const groups = isAsked ? view.groups : isMeasure ? [] : view.groups.slice(0, LISTED_VALUES);
  const lines = groups.map((group) => `${group.value ?? "(none)"}: ${sizeOf(group)}`);
  if (groups.filter(({ value }) => value !== null).length < view.values) lines.unshift(outlineOf(view));
  return lines.map((line, index) => [index === 0 ? `By ${name}` : "", line]);
}

export function comparisonText(found: Comparison): string {
  const { agreementByCodebook: byCodebook, recipeDifferences, unequalLengths } = found;
  const lengths = unequalLengths > 0 ? `, ${whole(unequalLengths)} of unequal length` : "";
  const matched = `${whole(found.utterances)} matched by ${found.by}`;
  const rows: Rows = [
    ["Agreement", `${percent(found.agreement, 3)}: ${whole(found.equalTokens)} of ${whole(found.tokens)} tokens`],
    ["Utterances", `${matched}, ${whole(found.identicalUtterances)} identical${lengths}`],
  ];
  if (byCodebook.length > 1) rows.push(["By codebook", byCodebook.map((share) => percent(share, 2)).join(", ")]);
  for (const [name, { count, ids }] of Object.entries({ "Only in A": found.onlyInA, "Only in B": found.onlyInB })) {
    if (count > 0) rows.push([name, `${whole(count)}: ${ids.join(", ")}${count > ids.length ? ", ..." : ""}`]);
  }
  if (recipeDifferences.length > 0) rows.push(["Recipes", recipeDifferences.slice(0, 5).join("; ")]);
  for (const [place, { id, agreement, frames, firstDifference }] of found.worst.entries()) {
    const detail = `${[...new Set(frames)].join(" against ")} frames, first at ${firstDifference}`;
    rows.push([place === 0 ? "Worst" : "", `${percent(agreement).padStart(5)}  ${id} (${detail})`]);
  }
  return table(rows);
}

function table(rows: Rows): string {
  return rows.map(([name, value]) => `${printable(`${name.padEnd(12)} ${value}`)}\n`).join("");
}
