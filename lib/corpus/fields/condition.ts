// The conditions of --where.

import { quote, usageError } from "../../core/index.js";
import { toNumber } from "./values.js";

const FORM = /^([^=!<>]+)(<=|>=|!=|==?|<|>)\s*(?![\s=<>])(.*)$/s;
const SECOND_CONDITION = /^(?!["']).*(,|&&|\sand\s)\s?[\w.]{1,80}\s?(!=|[<>=])/is;

/** Whether each operator holds, given the sign of the value less the operand. */
const ORDERS: Record<string, (sign: number) => boolean> = {
  "<": (sign) => sign < 0,
  "<=": (sign) => sign <= 0,
  ">": (sign) => sign > 0,
  ">=": (sign) => sign >= 0,
};

export class Condition {
  readonly field: string;
  readonly #operator: string;
  readonly #operand: string;
  readonly #number: number;

  /** @throws {@link SpeechError} `INVALID_ARGUMENT` */
  constructor(readonly text: string) {
    const [, field = "", operator = "", operand = ""] = FORM.exec(text) ?? [];
    this.field = field.trim();
    this.#operator = operator;
    this.#operand = operand.trim().replace(/^(["'])(.*)\1$/s, "$2");
    this.#number = toNumber(this.#operand);
    const lacksNumber = this.field === "duration" && Number.isNaN(this.#number);
    if (this.field === "" || lacksNumber || (operator in ORDERS && this.#operand === "")) {
      const form = "a field, one of = != < <= > >=, and a value, such as 'dnsmos>=3'";
      throw usageError(`--where must be ${form}, not ${quote(text)}. In a shell, put it in quotes.`);
    }
    if (SECOND_CONDITION.test(operand)) {
      throw usageError(`${quote(text)} seems to be several conditions. Give --where for each, or quote the value.`);
    }
  }

  /** Undefined if the value has no order with the operand, as a word has none with a number. */
  holds(value: unknown): boolean | undefined {
    const order = ORDERS[this.#operator];
    if (!order) return this.#equals(value) === (this.#operator !== "!=");
    if (value === undefined || value === null || value === "") return false;
    if (Number.isNaN(this.#number)) {
      return typeof value === "string"
        ? order(Number(value > this.#operand) - Number(value < this.#operand))
        : undefined;
    }
    const number = typeof value === "string" ? toNumber(value) : value;
    return typeof number === "number" && !Number.isNaN(number) ? order(number - this.#number) : undefined;
  }

  /** A list equals what any of its items does. A missing value equals the empty operand. */
  #equals(value: unknown): boolean {
    if (Array.isArray(value)) return value.some((item) => this.#equals(item));
    if (typeof value === "number") return value === this.#number;
    if (typeof value === "boolean") return String(value) === this.#operand.toLowerCase();
    // pandas writes 19 as 19.0 in a column that has gaps.
    return (value ?? "") === this.#operand || (Number.isInteger(this.#number) && value === `${this.#operand}.0`);
  }
}
