import type { Tensors } from "../../engine/binding.js";
import { numberOf, valuesOf } from "../../engine/trainer.js";
import { type Usage, usageOf } from "../../tokens/usage.js";

const LOSSES = ["loss", "reconstruction", "commitment"] as const;

/** Losses averaged over several steps. `reconstruction` and `commitment` are not multiplied by their weights. */
export interface StepFigures {
  step: number;
  loss: number;
  reconstruction: number;
  commitment: number;
  /** The usage of each codebook, over all the frames of those steps. */
  codebooks: Usage[];
}

/** Gathers the results of RepCodec's steps from one line of the log to the next. */
export class StepLog {
  #steps = 0;
  #sums = { loss: 0, reconstruction: 0, commitment: 0 };
  readonly #counts: Float64Array;

  constructor(
    private readonly codebooks: number,
    private readonly codes: number,
  ) {
    this.#counts = new Float64Array(codebooks * codes);
  }

  add(result: Tensors): void {
    this.#steps++;
    for (const name of LOSSES) this.#sums[name] += numberOf(result, name);
    for (const [code, count] of valuesOf(result, "counts").entries())
      this.#counts[code] = (this.#counts[code] ?? 0) + count;
  }

  take(step: number): StepFigures {
    const means = { ...this.#sums };
    for (const name of LOSSES) means[name] /= this.#steps;
    const codebooks = Array.from({ length: this.codebooks }, (_, stage) =>
      usageOf(this.#counts.subarray(stage * this.codes, (stage + 1) * this.codes)),
    );
    [this.#steps, this.#sums] = [0, { loss: 0, reconstruction: 0, commitment: 0 }];
    this.#counts.fill(0);
    return { step, ...means, codebooks };
  }
}
