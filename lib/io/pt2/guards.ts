// A graph is right only for the inputs that meet its guards. For example, one that was traced through `if length % 2`
// holds a single branch. The guards are Python expressions, which are parsed here and never evaluated as code.

import type { SyntaxNode } from "@lezer/common";
import { quote } from "../../core/index.js";
import { LIMITS } from "../limits.js";
import { overLimit, unsupported } from "../problems.js";
import { arithmeticName, flag, float, INPUT, type Operand, type Steps } from "./steps.js";

const COMPARISONS = { "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge" };
const BINARY = new Map(
  Object.entries({
    ...{ "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow" },
    ...{ "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", and: "and", or: "or", ...COMPARISONS },
  }),
);
const UNARY = new Map(Object.entries({ "-": "neg", "+": "pos", not: "not" }));

/** The way from the arguments of forward to its only tensor, such as `L['samples']`. */
const THE_INPUT = /\bL(\[[^\]]*\])+/g;

export async function addGuards(steps: Steps, guards: string[]): Promise<void> {
  if (guards.length === 0) return;
  if (guards.join("").length > LIMITS.guardCharacters) {
    throw overLimit(steps.path, "characters of conditions on its input", LIMITS.guardCharacters);
  }
  // Loaded only here, so that no other model pays for it.
  const { parser } = await import("@lezer/python");
  for (const guard of new Set(guards)) {
    const source = guard.replace(THE_INPUT, "input");
    const statement = parser.parse(source).topNode;
    const condition = new Expression(steps, source).lower(statement, 0);
    const cure =
      "A branch on the length, or an LSTM or GRU, leaves such a condition. See docs/guides/exports.md for the cures";
    steps.require(condition, `it was exported only for inputs where ${source.replace(/\s+/g, " ")}. ${cure}`);
  }
}

class Expression {
  constructor(
    private readonly steps: Steps,
    private readonly source: string,
  ) {}

  lower(node: SyntaxNode, depth: number): Operand {
    const { steps } = this;
    if (depth > LIMITS.graphNesting) throw overLimit(steps.path, "levels in a condition", LIMITS.graphNesting);
    const parts = childrenOf(node);
    const words = this.#textOf(node);
    const at = (index: number) => this.lower(parts[index] ?? this.#refuse(), depth + 1);
    const operator = (table: Map<string, string>, index: number) =>
      table.get(this.#textOf(parts[index])) ?? this.#refuse();
    switch (`${node.name} ${parts.length}`) {
      case "Script 1":
      case "ExpressionStatement 1":
        return at(0);
      case "ParenthesizedExpression 3":
        return at(1);
      case "Boolean 0":
        return flag(words === "True");
      case "Number 0":
        return /^\d+$/.test(words) ? steps.integer(Number(words)) : float(Number(words));
      case "UnaryExpression 2":
        return steps.call(operator(UNARY, 0), [at(1)]);
      case "BinaryExpression 3": {
        const [, earlier, middle] = childrenOf(parts[0]);
        const isChain =
          parts[0]?.name === "BinaryExpression" && [earlier, parts[1]].every((each) => each?.name === "CompareOp");
        if (!isChain || !middle) return steps.call(operator(BINARY, 1), [at(0), at(2)]);
        // In Python, `a < b < c` means `a < b and b < c`.
        return steps.call("and", [at(0), steps.call(operator(BINARY, 1), [this.lower(middle, depth + 1), at(2)])]);
      }
      case "ConditionalExpression 5":
        return steps.call("ite", [at(2), at(0), at(4)]);
      case "CallExpression 2":
        return words === "input.storage_offset()" ? steps.integer(0) : this.#call(parts, depth);
      default: {
        const [, property, axis] = /^input\.(size|stride)\(\)\[(\d)\]$/.exec(words) ?? this.#refuse();
        return steps.call(`aten::${property}.int`, { self: INPUT, dim: steps.integer(Number(axis)) });
      }
    }
  }

  #call([callee, list]: SyntaxNode[], depth: number): Operand {
    const name = arithmeticName(this.#textOf(callee)) ?? this.#refuse();
    const args = childrenOf(list)
      .filter((child) => !["(", ",", ")"].includes(child.name))
      .map((child) => this.lower(child, depth + 1));
    const takesAny = (name === "max" || name === "min") && args.length > 0;
    return takesAny ? args.reduce((best, next) => this.steps.call(name, [best, next])) : this.steps.call(name, args);
  }

  #textOf(node: SyntaxNode | undefined): string {
    return node ? this.source.slice(node.from, node.to) : "";
  }

  #refuse(): never {
    const cure = "Export it with explicit ranges in dynamic_shapes, and a forward that does not branch on the length";
    throw unsupported(this.steps.path, `the condition ${quote(this.source)} on its input`, cure);
  }
}

function childrenOf(node: SyntaxNode | undefined): SyntaxNode[] {
  const children = [];
  for (let child = node?.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}
