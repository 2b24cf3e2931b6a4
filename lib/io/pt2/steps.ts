// Writes a graph in the form that the engine reads. See Note [Graph text] in native/programs/graph.h.

import { LIMITS } from "../limits.js";
import { overLimit, unsupported } from "../problems.js";

/** An argument or a result, as text. */
export type Operand = string;

const INT64_BOUND = 2 ** 63;

const quoted = (words: string) => `"${words.replace(/["\\]/g, "\\$&")}"`;
const counted = (items: string[]) => [items.length, ...items].join(" ");

export const INPUT: Operand = "slot 0";
export const list = (items: Operand[]): Operand => `list ${counted(items)}`;
export const text = (words: string): Operand => `text ${quoted(words)}`;
export const flag = (value: boolean): Operand => `bool ${Number(value)}`;
export const float = (value: number): Operand => `float ${Object.is(value, -0) ? "-0" : value}`;

export class Steps {
  readonly #steps: string[] = [];
  #slots = 1;

  /** @param path - Names the export in messages. */
  constructor(readonly path: string) {}

  /** A double can't hold the largest int64, which ends every open slice. Any other such number has lost digits. */
  integer(value: number): Operand {
    if (Math.abs(value) === INT64_BOUND) return `int ${value < 0 ? -(2n ** 63n) : 2n ** 63n - 1n}`;
    if (Number.isSafeInteger(value)) return `int ${value}`;
    throw unsupported(this.path, `the integer ${value}`, "Keep an integer past 2^53 in a buffer, and export again");
  }

  newSlot(): Operand {
    return `slot ${this.#slots++}`;
  }

  add(op: string, args: [name: string, Operand][], results: Operand[]): void {
    const given = counted(args.map(([name, operand]) => `${quoted(name)} ${operand}`));
    if (this.#steps.push(`${quoted(op)} ${given} ${counted(results)}`) > LIMITS.graphSteps) {
      throw overLimit(this.path, "steps in a graph", LIMITS.graphSteps);
    }
  }

  /** Adds a step with one result, and gives that. Only ATen's operators need names for their arguments. */
  call(op: string, args: Operand[] | Record<string, Operand>): Operand {
    const result = this.newSlot();
    this.add(op, Object.entries(args), [result]);
    return result;
  }

  /** Adds a step that fails with this message unless the condition holds. */
  require(condition: Operand, message: string): void {
    this.add("require", Object.entries([condition, text(message)]), []);
  }

  toText(result: Operand): string {
    return [this.#steps.length, ...this.#steps, result, ""].join("\n");
  }
}

/** Our name for a Python function of plain numbers, such as `floordiv` for `_operator.floordiv`. */
export function arithmeticName(python: string): string | undefined {
  return /^(?:_?operator\.|math\.|builtins\.|torch\._?sym_)?([a-z]+2?)_?$/
    .exec(python)?.[1]
    ?.replace(/^(weight|require)$/, "$1_");
}
