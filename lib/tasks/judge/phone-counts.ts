import { SpeechError, sumOf } from "../../core/index.js";
import { entropyOf } from "../../tokens/usage.js";
import type { Alignment } from "./alignments.js";

const MOST_CELLS = 2 ** 26;
/** Aligners and encoders treat the edges differently, so lengths may differ by this many frames or this share. */
const SLACK = { frames: 4, share: 0.02 };
const STRESSED_VOWEL = /^(A[AEHOWXY]|E[HRY]|I[HXY]|O[WY]|U[HW])[012]/;

export interface LabelOptions {
  /** Labels per second. By default, each utterance gets the whole multiple or fraction of the frame rate that fits. */
  labelRate?: number;
  stripStress?: boolean;
}

/** The measures of HuBERT (Hsu et al., 2021, section IV-E). */
export interface PhoneQuality {
  /** The share of the phones' entropy that the codes explain. */
  pnmi: number;
  /** How often a code's commonest phone is right. */
  phonePurity: number;
  /** How often a phone's commonest code is right. */
  clusterPurity: number;
}

/** Counts how often each phone occurs together with each code. */
export class PhoneCounts {
  pairs = 0;
  /** The counts for each phone, with the shape `[codebooks, codes]`. */
  readonly byPhone = new Map<string, Float64Array>();

  constructor(
    private readonly shape: { codebooks: number; codes: number; frameRate: number },
    private readonly options: LabelOptions,
  ) {}

  /** Counts `tokens`, of shape `[codebooks, frames]`. Returns false instead if the alignment's length does not fit. */
  add(tokens: Int32Array, alignment: Alignment): boolean {
    const { codebooks, frameRate } = this.shape;
    const frames = tokens.length / codebooks;
    const slack = Math.max(SLACK.frames, SLACK.share * frames);
    if ("intervals" in alignment) {
      if (alignment.intervals.some(({ end }) => end * frameRate > frames + slack)) return false;
      // A frame takes the label at its midpoint. The 1e-6 keeps rounding from deciding a midpoint on a boundary.
      const frameAt = (seconds: number) => Math.max(0, Math.min(frames, Math.ceil(seconds * frameRate - 0.5 - 1e-6)));
      for (const { start, end, label } of alignment.intervals) {
        for (let frame = frameAt(start); frame < frameAt(end); frame++) this.#count(label, tokens, frame);
      }
      return true;
    }
    const { labels } = alignment;
    const ratio = labels.length / frames;
    const guess = ratio >= 1 ? Math.round(ratio) : 1 / Math.round(1 / ratio);
    const perFrame = this.options.labelRate === undefined ? guess : this.options.labelRate / frameRate;
    if (!(Math.abs(labels.length / perFrame - frames) <= slack)) return false;
    // As in fairseq, whichever of labels and frames has the lower rate is repeated to match the other.
    const perStep = Math.max(1, perFrame);
    for (let step = 0; step < frames * perStep; step++) {
      const label = labels[Math.floor((step * perFrame) / perStep + 1e-9)];
      if (label !== undefined) this.#count(label, tokens, Math.floor(step / perStep));
    }
    return true;
  }

  quality(codebook: number): PhoneQuality {
    const { codes } = this.shape;
    const rows = Array.from(this.byPhone.values(), (counts) =>
      counts.subarray(codebook * codes, (codebook + 1) * codes),
    );
    const [byCode, bestByCode] = [new Float64Array(codes), new Float64Array(codes)];
    for (const row of rows) {
      for (const [code, count] of row.entries()) {
        byCode[code] = (byCode[code] as number) + count;
        bestByCode[code] = Math.max(bestByCode[code] as number, count);
      }
    }
    const phones = entropyOf(rows.map(sumOf));
    const codesGivenPhone = sumOf(rows.map((row) => sumOf(row) * entropyOf(row))) / this.pairs;
    return {
      pnmi: phones > 0 ? Math.max(0, entropyOf(byCode) - codesGivenPhone) / phones : 0,
      phonePurity: sumOf(bestByCode) / this.pairs,
      clusterPurity: sumOf(rows.map((row) => row.reduce((most, count) => Math.max(most, count)))) / this.pairs,
    };
  }

  #count(label: string, tokens: Int32Array, frame: number): void {
    const { codebooks, codes } = this.shape;
    const phone = this.options.stripStress ? label.replace(STRESSED_VOWEL, "$1") : label;
    let counts = this.byPhone.get(phone);
    if (!counts) {
      if ((this.byPhone.size + 1) * codebooks * codes > MOST_CELLS) {
        const problem = `The alignments have over ${this.byPhone.size} different labels.`;
        const cure = "Check that they are phones; --tier names another tier.";
        throw new SpeechError("ALIGNMENTS_INVALID", `${problem} ${cure}`);
      }
      counts = new Float64Array(codebooks * codes);
      this.byPhone.set(phone, counts);
    }
    for (let book = 0; book < codebooks; book++) {
      const cell = book * codes + (tokens[(book * tokens.length) / codebooks + frame] as number);
      counts[cell] = (counts[cell] as number) + 1;
    }
    this.pairs++;
  }
}
