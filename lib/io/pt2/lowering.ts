// Turns the nodes of an exported graph into steps. Which of ATen's operators may run is for the engine to say, since
// only it has their schemas.

import { quote } from "../../core/index.js";
import { LIMITS } from "../limits.js";
import { damaged, overLimit, unsupported } from "../problems.js";
import { type Graph, parse, SCALAR_TYPES, type Tagged } from "./schema.js";
import { arithmeticName, flag, float, list, type Operand, type Steps, text } from "./steps.js";

type Node = Graph["nodes"][number];

const ATEN = /^torch\.ops\.aten\.(\w+)\.(\w+)$/;
const STRIDED_LAYOUT = 7;
/** libtorch's number for each memory format, by the schema's. */
const MEMORY_FORMATS = new Map<unknown, number>([0, 2, 3, 1].map((code, index) => [index + 1, code]));

/** For each kind of list, the kind of its items. An item of the kind `tagged` names its own. */
const ITEM_KINDS = new Map(
  Object.entries({
    ...{ as_tensors: "as_tensor", as_ints: "as_int", as_floats: "as_float", as_strings: "as_string" },
    ...{ as_bools: "as_bool", as_sym_ints: "tagged", as_sym_bools: "tagged", as_sym_floats: "tagged" },
    as_optional_tensors: "tagged",
  }),
);
const WRAPPERS = ["tagged", "as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor"];

/** The values of one graph, by their names. A graph within another has names of its own. */
export class Scope {
  readonly #values = new Map<string, Operand>();

  constructor(
    private readonly steps: Steps,
    private readonly depth = 0,
  ) {}

  define(name: string, value: Operand): Operand {
    this.#values.set(name, value);
    return value;
  }

  /** Adds the graph's nodes, once its inputs have been defined. @returns Its outputs. */
  lower({ nodes, outputs }: Graph): Operand[] {
    for (const node of nodes) this.#lowerNode(node);
    return outputs.map((output) => this.#read(output));
  }

  #lowerNode(node: Node): void {
    const { steps } = this;
    const { target, inputs, outputs } = node;
    // This one checks the device and the strides of the export, which need not be those of the run.
    if (target === "torch.ops.aten._assert_tensor_metadata.default") return;
    if (/^torch\.ops\.higher_order\.wrap_with_(set_grad_enabled|autocast)$/.test(target)) {
      this.#inline(node);
      return;
    }
    const [, name, overload] = ATEN.exec(target) ?? [];
    // That operator is `index` without its check of the bounds.
    const aten =
      name && `aten::${name.replace(/^_unsafe_index/, "index")}${overload === "default" ? "" : `.${overload}`}`;
    const op = aten ?? arithmeticName(target);
    if (op === undefined) {
      const cure = target.includes("higher_order")
        ? "Write forward without it, or export as TorchScript, which has branches and loops"
        : "Write it with PyTorch's own operators, and export again";
      throw unsupported(steps.path, `a call of ${quote(target)}`, cure);
    }
    const args = inputs.map(({ name, arg }): [string, Operand] => [name, this.#read(arg)]);
    const results = outputs.map((output) => this.#operand(output, (each) => this.define(each, steps.newSlot())));
    steps.add(op, args, results);
  }

  /** `torch.no_grad()` and `torch.autocast(enabled=False)` put their code in a graph of its own, and change nothing. */
  #inline({ target, inputs, outputs }: Node): void {
    const { path } = this.steps;
    if (this.depth >= LIMITS.graphNesting) throw overLimit(path, "levels of graphs", LIMITS.graphNesting);
    const args = inputs.map(({ arg }) => arg);
    if (target.endsWith("autocast") && args[2]?.[1] !== false) {
      throw unsupported(path, "code under torch.autocast", "Export it in float32, and give --precision instead");
    }
    const at = args.findIndex(([tag]) => tag === "as_graph");
    const { graph } = parse(path, "subgraph", args[at]?.[1]);
    const inner = new Scope(this.steps, this.depth + 1);
    const given = args.slice(at + 1).map((arg) => this.#read(arg));
    inner.#defineAll(graph.inputs, given);
    this.#defineAll(outputs, inner.lower(graph));
  }

  #defineAll(places: Tagged[], values: Operand[]): void {
    for (const place of places) {
      this.#operand(place, (name) => this.define(name, values.shift() ?? this.#missing(name)));
    }
  }

  #read(argument: Tagged): Operand {
    return this.#operand(argument, (name) => this.#values.get(name) ?? this.#missing(name));
  }

  #missing(name: string): never {
    throw damaged(this.steps.path, `its graph uses ${quote(name)}, which nothing has made`);
  }

  /** @param named - Gives the operand for a value that goes by its name. */
  #operand([tag, content]: Tagged, named: (name: string) => Operand, depth = 0): Operand {
    const { steps } = this;
    const { path } = steps;
    const within = (inner: Tagged) => this.#operand(inner, named, depth + 1);
    const itemKind = ITEM_KINDS.get(tag);
    if (itemKind && depth === 0) return list(parse(path, "list", content).map((item) => within([itemKind, item])));
    if (WRAPPERS.includes(tag) && depth < 2) return within(parse(path, "tagged", content));
    if (tag === "as_tensor") return named(parse(path, "named", content).name);
    if (tag === "as_name") return named(parse(path, "text", content));
    if (tag === "as_none") return "none";
    if (tag === "as_device") return "device";
    if (tag === "as_int") return steps.integer(parse(path, "integer", content));
    if (tag === "as_float") return float(parse(path, "float", content));
    if (tag === "as_bool") return flag(parse(path, "flag", content));
    if (tag === "as_string") return text(parse(path, "text", content));
    if (tag === "as_complex") return this.#complex(content);
    const code = new Map([
      ["as_scalar_type", SCALAR_TYPES.get(content)?.code],
      ["as_memory_format", MEMORY_FORMATS.get(content)],
      ["as_layout", content === STRIDED_LAYOUT ? 0 : undefined],
    ]).get(tag);
    if (code !== undefined) return steps.integer(code);
    const cure = "Use dense tensors of the usual types, and export again";
    throw unsupported(path, `an argument of the kind ${quote(tag)}`, cure);
  }

  #complex(content: unknown): Operand {
    const { real, imag } = parse(this.steps.path, "complex", content);
    return this.steps.call("complex", [float(real), float(imag)]);
  }
}
