// The report as one page. It has no script and loads nothing.

import { sumOf } from "../../core/index.js";
import { type Spread, valueAtCount } from "./distribution.js";
import { html, type Markup } from "./markup.js";
import type { Report } from "./report.js";
import { outlineOf, percent, sizeOf, summaryOf } from "./report-text.js";

const PLOT = { left: 52, top: 8, width: 380, height: 150 };
const MOST_BARS = 100;
const PLOTTED_CODEBOOKS = 8;

const STYLE = html`
  :root { color-scheme: light dark; }
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
  h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere; }
  h2 { font-size: 1.1rem; margin-top: 2rem; }
  table { border-collapse: collapse; }
  th, td { text-align: left; vertical-align: top; padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid #8884; }
  th { white-space: nowrap; }
  td { overflow-wrap: anywhere; unicode-bidi: isolate; }
  td:first-child { min-width: 11rem; }
  .warning { border-left: 4px solid #d9730d; background: #d9730d22; padding: .5rem .75rem; }
  .plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.5rem; margin-top: 2rem; }
  figure { margin: 0; }
  figcaption { font-weight: 600; }
  rect { fill: #3b82c4; }
  line { stroke: #8886; }
  text { fill: currentColor; font-size: 11px; }`;

export function reportPage(report: Report): string {
  const { codebooks, phones, failures, failed } = report;
  const isTimed = !Number.isNaN(report.frameRate);
  const usage = codebooks
    .slice(0, PLOTTED_CODEBOOKS)
    .map(({ counts }, book) => usagePlot(codebooks.length > 1 ? `Codebook ${book}` : "Code usage", counts));
  const runs = report.longestRuns.map(({ id, frames, seconds, code, text }) => [
    id,
    isTimed ? seconds.toFixed(2) : frames,
    code,
    text,
  ]);
  const views = Object.entries(report.by).map(([name, view]) => {
    const groups = view.groups.map((group) => [String(group.value ?? "(none)"), sizeOf(group), group.tokens]);
    return section(`By ${name}: ${outlineOf(view)}`, ["Value", "Speech", "Tokens"], groups);
  });
  const recipe = report.fingerprint === null ? "" : ` of recipe ${report.fingerprint.slice(0, 12)}`;
  const rate = isTimed ? `, at ${Number(report.frameRate.toFixed(2))} frames a second` : "";
  const labels = phones?.commonest.map(({ label, share, code, clusterPurity }) => [
    label || "(empty)",
    percent(share),
    code,
    percent(clusterPurity),
  ]);
  const failuresTitle = failed > failures.first.length ? `The first of ${failed} failures` : "Failures";
  const causes = failures.first.map(({ id, message }) => [id, message]);
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${report.store}: speechtok report</title>
<style>${STYLE}</style>
<h1>${report.store}</h1>
<p>Tokens${recipe}${rate}.</p>
${report.warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
<table>${summaryOf(report).map(([name, value]) => html`<tr><th scope="row">${name}<td>${value}`)}</table>
<div class="plots">
${usage}
${histogram("Run lengths", "frames", report.runLengths, [1, 2, 5, 10, 100, 1000], 1)}
${isTimed && histogram("Durations", "seconds", report.durations, [0.1, 0.5, 1, 2, 10, 60, 600], 0)}
</div>
${views}
${section("The longest runs of one code", ["Utterance", isTimed ? "Seconds" : "Frames", "Code", "Transcript"], runs)}
${section("The commonest labels", ["Label", "Share", "Commonest code", "Cluster purity"], labels ?? [])}
${section(failuresTitle, ["Utterance", "Cause"], causes)}
</html>
`.text;
}

function section(title: string, columns: string[], rows: (string | number | undefined)[][]): Markup | false {
  if (rows.length === 0) return false;
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}`)}`);
  return html`<h2>${title}</h2><table><tr>${columns.map((name) => html`<th scope="col">${name}`)}${body}</table>`;
}

function usagePlot(title: string, counts: number[]): Markup {
  const [ranked, total] = [counts.toSorted((a, b) => b - a), sumOf(counts) || 1];
  const each = Math.ceil(ranked.length / MOST_BARS);
  const shares = Array.from({ length: Math.ceil(ranked.length / each) }, (_, bar) => {
    const codes = ranked.slice(bar * each, (bar + 1) * each);
    return sumOf(codes) / codes.length / total;
  });
  return barPlot(`${title}: a code's share of the frames`, "codes, commonest first", shares, (bar) => 1 + bar * each);
}

/** The last bar also holds the longest 1% of values, which would otherwise squeeze the other bars together. */
function histogram(title: string, unit: string, spread: Spread, steps: number[], first: number): Markup {
  const { histogram: counts, max } = spread;
  const total = sumOf(counts.map(([, count]) => count)) || 1;
  const most = valueAtCount(counts, 0.99 * total) ?? first;
  const end = Math.max(most, Math.min(max, 10));
  const step = steps.find((size) => end / size <= 40) ?? end / 40;
  const barOf = (value: number) => Math.floor((Math.min(value, end) - first) / step + 1e-9);
  const shares = Array<number>(barOf(end) + 1).fill(0);
  for (const [value, count] of counts) shares[barOf(value)] = (shares[barOf(value)] ?? 0) + count / total;
  const axis = max >= end + step ? `${unit}; the last bar includes all longer` : unit;
  return barPlot(title, axis, shares, (bar) => Number((first + bar * step).toFixed(1)));
}

function barPlot(title: string, unit: string, shares: number[], valueAt: (bar: number) => number): Markup {
  const { left, top, width, height } = PLOT;
  const [most, barWidth] = [Math.max(...shares) || 1, width / shares.length];
  const grid = [0, 0.5, 1].map((level) => {
    const y = top + height * (1 - level);
    const label = `${Number((100 * level * most).toPrecision(2))}%`;
    return html`<line x1="${left}" x2="${left + width}" y1="${y}" y2="${y}"/><text x="${left - 6}" y="${y + 4}" text-anchor="end">${label}</text>`;
  });
  const bars = shares.map((share, bar) => {
    const [x, size] = [left + bar * barWidth, (height * share) / most];
    const [at, tall] = [x.toFixed(1), size.toFixed(1)];
    const tick = bar % Math.ceil(shares.length / 10) === 0;
    return html`<rect x="${at}" y="${(top + height - size).toFixed(1)}" width="${(0.88 * barWidth).toFixed(1)}" height="${tall}"><title>${valueAt(bar)}: ${percent(share, 2)}</title></rect>${
      tick &&
      html`<text x="${(x + 0.44 * barWidth).toFixed(1)}" y="${top + height + 14}" text-anchor="middle">${valueAt(bar)}</text>`
    }`;
  });
  return html`<figure><figcaption>${title}</figcaption><svg viewBox="0 0 440 195" role="img" aria-label="${title}">${grid}${bars}<text x="${left + width / 2}" y="190" text-anchor="middle">${unit}</text></svg></figure>`;
}
