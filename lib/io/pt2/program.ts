// Reads an exported program of one tensor in and one out: its steps, the tensors that they use, and the shapes.

import { quote } from "../../core/index.js";
import { damaged, invalid, unsupported } from "../problems.js";
import { locate, type TensorRef } from "../tensor.js";
import type { Pt2Archive } from "./archive.js";
import { addGuards } from "./guards.js";
import { Scope } from "./lowering.js";
import { type Program, parse, SCALAR_TYPES, type Tagged, type TensorMeta } from "./schema.js";
import { INPUT, list, type Operand, Steps, text } from "./steps.js";

/** The sizes that an axis may have. `most` may be infinite. */
export interface Range {
  least: number;
  most: number;
}

export interface ExportedProgram {
  /** See Note [Graph text] in native/programs/graph.h. */
  graph: string;
  tensors: Record<string, TensorRef>;
  input: { dtype: string | undefined; axes: Range[] };
  /** A size is undefined if it depends on the input. */
  output: { dtype: string | undefined; sizes: (number | undefined)[] };
}

const WRAP = "Wrap the model in a module whose forward does, and export that";

export async function readProgram(archive: Pt2Archive): Promise<ExportedProgram> {
  const { path } = archive;
  const program = await archive.program();
  const { graph, signature } = program.graph_module;
  const metaOf = ([tag, content]: Tagged, otherwise: string): TensorMeta => {
    if (tag !== "as_tensor") throw invalid(path, otherwise, WRAP);
    return parse(path, "tensorMeta", graph.tensor_values[parse(path, "named", content).name]);
  };
  const only = (args: Tagged[], specs: Tagged[], tag: string, problem: string) => {
    const [first, ...others] = args.filter((_, index) => specs[index]?.[0] === tag);
    if (!first || others.length > 0) throw invalid(path, problem, WRAP);
    return { argument: first, meta: metaOf(first, problem) };
  };
  const input = only(graph.inputs, signature.input_specs, "user_input", "does not take exactly one tensor");
  const output = only(graph.outputs, signature.output_specs, "user_output", "does not return exactly one tensor");
  if (signature.output_specs.some(([tag]) => !tag.startsWith("user_"))) {
    const cure = "Call eval() on the model, keep no state in forward, and export again";
    throw unsupported(path, "a program that changes its own tensors as it runs", cure);
  }

  const steps = new Steps(path);
  const axes = input.meta.sizes.map((size, axis) => rangeOf(size, axis, program, steps));
  await addGuards(steps, program.guards_code);
  const scope = new Scope(steps);
  scope.define(parse(path, "named", input.argument[1]).name, INPUT);
  const tensors = await defineStoredInputs(archive, program, steps, scope);
  const result = scope.lower(graph)[graph.outputs.indexOf(output.argument)] as Operand;
  const typeOf = ({ dtype }: TensorMeta) => SCALAR_TYPES.get(dtype)?.name;
  return {
    graph: steps.toText(result),
    tensors,
    input: { dtype: typeOf(input.meta), axes },
    output: {
      dtype: typeOf(output.meta),
      sizes: output.meta.sizes.map((size) => (typeof size === "number" ? size : undefined)),
    },
  };
}

async function defineStoredInputs(archive: Pt2Archive, program: Program, steps: Steps, scope: Scope) {
  const { path } = archive;
  const { graph, signature } = program.graph_module;
  const tensors = new Map<string, TensorRef>();
  // A graph has every tensor of its module as an input, even those of a decoder that it never runs.
  const used = new Set(JSON.stringify([graph.nodes, graph.outputs]).split('"'));
  for (const [tag, content] of signature.input_specs) {
    // The graph has such an argument's value wherever it is used.
    if (tag === "user_input" || tag === "constant_input") continue;
    if (!["parameter", "buffer", "tensor_constant"].includes(tag)) {
      const cure = "Give the model plain tensors and operators without side effects, and export again";
      throw unsupported(path, `an input of the kind ${quote(tag)}`, cure);
    }
    const { arg, parameter_name, buffer_name, tensor_constant_name = "" } = parse(path, "storedInput", content);
    if (!used.has(arg.name)) continue;
    const name = parameter_name ?? buffer_name ?? tensor_constant_name;
    const tensor = await archive.tensor(name);
    if (tensor.shape.includes(0)) {
      const code = [...SCALAR_TYPES.values()].find((type) => type.name === tensor.dtype)?.code ?? -1;
      const size = list(tensor.shape.map((each) => steps.integer(each)));
      scope.define(arg.name, steps.call("aten::zeros", { size, dtype: steps.integer(code), device: "device" }));
    } else {
      tensors.set(name, await locate(path, name, tensor, { anyType: true }));
      scope.define(arg.name, steps.call("weight", [text(name)]));
    }
  }
  return Object.fromEntries(tensors);
}

/**
 * A dynamic size is a symbol, perhaps times a factor and plus an offset, as SymPy prints it. For such a size this adds
 * the step that checks its form.
 */
function rangeOf(size: number | string, axis: number, { range_constraints }: Program, steps: Steps): Range {
  if (typeof size === "number") return { least: size, most: size };
  const form = size.replace(/Symbol\('(\w+)'[^()]*\)/, "$1").replace(/Integer\((-?\d+)\)/g, "$1");
  const [, scaled = form, offset = "0"] = /^Add\((.*), (-?\d+)\)$/.exec(form) ?? [];
  const [, factor = "1", symbol = scaled] = /^Mul\(([1-9]\d*), (\w+)\)$/.exec(scaled) ?? [];
  const range = Object.hasOwn(range_constraints, symbol) ? range_constraints[symbol] : undefined;
  if (!range) throw damaged(steps.path, `its input has the size ${quote(size)}, whose range it does not give`);
  const sizeAt = (value: number) => Number(factor) * value + Number(offset);
  if (factor !== "1") {
    const length = steps.call("aten::size.int", { self: INPUT, dim: steps.integer(axis) });
    const shifted = steps.call("sub", [length, steps.integer(Number(offset))]);
    const rest = steps.call("mod", [shifted, steps.integer(Number(factor))]);
    const cure = "Pad the input inside forward, and export it for any length";
    steps.require(
      steps.call("not", [rest]),
      `it was exported only for sizes of ${factor} n + ${offset} on axis ${axis}. ${cure}`,
    );
  }
  // Tracing assumes 2 or more of any size, and PyTorch itself then lets the smaller ones pass.
  const least = (range.min_val ?? 0) > 2 ? sizeAt(range.min_val ?? 0) : 0;
  const most = sizeAt(range.max_val ?? Infinity);
  return { least, most: Number.isSafeInteger(most) ? most : Infinity };
}
