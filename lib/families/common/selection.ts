import { productOf, quote, type SpeechError, sumOf } from "../../core/index.js";
import { invalid, overLimit } from "../../io/problems.js";
import { ELEMENT_BYTES, locate, type StoredTensor, type TensorRef, type Weights } from "../../io/tensor.js";
import { MODEL_LIMITS, unsupportedEncoder } from "./refusals.js";

/** Picks the tensors that will run out of a checkpoint, under neutral names, holding each to its expected shape. */
export class Selection {
  readonly #taken = new Map<string, { key: string; tensor: StoredTensor }>();

  /** @param disagreement - Makes the error for weights that are not as the config says. */
  constructor(
    readonly path: string,
    readonly weights: Weights,
    readonly disagreement = (cause: string): SpeechError =>
      invalid(path, cause, "Check that the weights and their config belong together and are complete"),
  ) {}

  take(name: string, key: string, shape: readonly number[]): void {
    const tensor = this.weights.get(key);
    if (!tensor) throw this.disagreement(`lacks the tensor ${key}`);
    if (tensor.shape.join() !== shape.join()) {
      throw this.disagreement(
        `has ${key} of shape [${tensor.shape.join(", ")}] where [${shape.join(", ")}] is expected`,
      );
    }
    this.#taken.set(name, { key, tensor });
  }

  /** Takes `.weight`, and `.bias` with one value per output. */
  takeLayer(name: string, key: string, shape: readonly number[], { bias = true } = {}): void {
    this.take(`${name}.weight`, `${key}.weight`, shape);
    if (bias) this.take(`${name}.bias`, `${key}.bias`, shape.slice(0, 1));
  }

  /**
   * As `takeLayer`, for a layer with weight norm. That has two spellings, and may have been folded in before saving.
   * @param magnitudes - The shape of its `g`. By default there is one for each index of the first axis.
   */
  takeNormedLayer(
    name: string,
    key: string,
    shape: readonly number[],
    { magnitudes = shape.map((size, axis) => (axis === 0 ? size : 1)), outputs = shape.slice(0, 1), bias = true } = {},
  ): void {
    const [magnitude, direction] = this.weights.has(`${key}.weight_g`)
      ? [`${key}.weight_g`, `${key}.weight_v`]
      : [`${key}.parametrizations.weight.original0`, `${key}.parametrizations.weight.original1`];
    if (this.weights.has(magnitude)) {
      this.take(`${name}.weight_g`, magnitude, magnitudes);
      this.take(`${name}.weight_v`, direction, shape);
    } else {
      this.take(`${name}.weight`, `${key}.weight`, shape);
    }
    if (bias) this.take(`${name}.bias`, `${key}.bias`, outputs);
  }

  /** The keys that were not taken. */
  leftovers(): string[] {
    const used = new Set([...this.#taken.values()].map(({ key }) => key));
    return [...this.weights.keys()].filter((key) => !used.has(key));
  }

  /** Throws if a matching tensor was not taken, since we would then compute another network than the checkpoint's. */
  refuseLeftovers(keys: Pick<RegExp, "test">): void {
    const leftover = this.leftovers().find((key) => keys.test(key));
    if (leftover) throw this.disagreement(`has the tensor ${quote(leftover)}, for which its config has no place`);
  }

  /** Throws if one of the first `blocks` blocks, under `encoder.layers`, has a tensor that was not taken. */
  refuseLeftoversInBlocks(blocks: number): void {
    const extra = this.leftovers().find((key) => Number(/^encoder\.layers\.(\d+)\./.exec(key)?.[1]) < blocks);
    if (extra) throw unsupportedEncoder(this.path, `blocks with an adapter or another extra part (${quote(extra)})`);
  }

  /** The shape of a tensor, for a checkpoint whose config does not state its sizes. */
  sizesOf(key: string): [number, number, ...number[]] {
    const [first, second, ...rest] = this.weights.get(key)?.shape ?? [];
    if (first === undefined || second === undefined) throw this.disagreement(`lacks the matrix ${key}`);
    return [first, second, ...rest];
  }

  /** As `sizesOf`, for the weight of a layer that `takeNormedLayer` takes. */
  sizesOfNormed(key: string): [number, number, ...number[]] {
    const spelling = ["weight_v", "parametrizations.weight.original1"].find((leaf) =>
      this.weights.has(`${key}.${leaf}`),
    );
    return this.sizesOf(`${key}.${spelling ?? "weight"}`);
  }

  /** How many of `keyOf(0)`, `keyOf(1)` and so on the checkpoint has. */
  count(what: string, keyOf: (index: number) => string, most: number = MODEL_LIMITS.repeats): number {
    let count = 0;
    while (this.weights.has(keyOf(count))) if (++count > most) throw overLimit(this.path, what, most);
    return count;
  }

  /** As `count`, for modules. One counts if it has any tensor, so that a missing tensor is then refused by its name. */
  countModules(what: string, keyOf: (index: number) => string, most: number = MODEL_LIMITS.repeats): number {
    const keys = [...this.weights.keys()];
    const has = (module: string) => keys.some((key) => key.startsWith(module) && key[module.length] === ".");
    let count = 0;
    while (has(keyOf(count))) if (++count > most) throw overLimit(this.path, what, most);
    return count;
  }

  async locate(): Promise<Record<string, TensorRef>> {
    const tensors: Record<string, TensorRef> = {};
    for (const [name, { key, tensor }] of this.#taken) tensors[name] = await locate(this.path, key, tensor);
    const refs = Object.values(tensors);
    const declaredBytes = sumOf(refs.map(bytesOf));
    if (declaredBytes > MODEL_LIMITS.storageReuse * distinctBytes(refs)) {
      throw overLimit(this.path, "uses of the same stored weights", MODEL_LIMITS.storageReuse);
    }
    return tensors;
  }
}

function bytesOf({ shape, dtype }: TensorRef): number {
  return productOf(shape) * ELEMENT_BYTES[dtype];
}

/** The size of the union of the tensors' ranges, each taken as dense. */
function distinctBytes(refs: TensorRef[]): number {
  const coveredTo = new Map<TensorRef["source"], number>();
  let total = 0;
  for (const ref of refs.toSorted((a, b) => a.byteOffset - b.byteOffset)) {
    const from = Math.max(ref.byteOffset, coveredTo.get(ref.source) ?? 0);
    const to = Math.max(from, ref.byteOffset + bytesOf(ref));
    total += to - from;
    coveredTo.set(ref.source, to);
  }
  return total;
}
