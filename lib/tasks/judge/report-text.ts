import { counted, printable } from "../../core/index.js";
import type { Comparison } from "./compare.js";
import type { Report } from "./report.js";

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
  const rows: Rows = [
    ["Speech", `${utterances(report.utterances)}, ${report.hours.toFixed(report.hours < 10 ? 3 : 1)} hours`],
    ["Durations", `${seconds(durations.min)} to ${seconds(durations.max)}, median ${seconds(durations.median)}`],
    ["Failures", causes.join(", ") || "none"],
    ["Tokens", `${whole(report.tokens)}, ${report.tokensPerSecond.toFixed(1)} a second`],
    ["Bitrate", `${whole(report.bitrate)} bit/s; by the codes' entropy, ${whole(report.entropyBitrate)}`],
    ["Run lengths", `mean ${runLengths.mean.toFixed(2)} frames, longest ${runLengths.max}`],
  ];
  if (report.dropped > 0) rows.splice(3, 0, ["Dropped", `${whole(report.dropped)}, for their duration`]);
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

export function reportText(report: Report): string {
  const warnings = report.warnings.map((warning): Rows[number] => ["Warning", warning]);
  const store = `${report.store}, recipe ${report.fingerprint.slice(0, 12)}`;
  return table([["Store", store], ...summaryOf(report), ...warnings]);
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
  return rows.map(([name, value]) => `${name.padEnd(13)}${printable(value)}\n`).join("");
}
