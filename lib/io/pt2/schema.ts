// The parts of torch.export's JSON that a run needs. PyTorch defines them in torch/_export/serde/schema.py.

import { z } from "zod";
import { isJsonObject, quote } from "../../core/index.js";
import { LIMITS } from "../limits.js";
import { damaged } from "../problems.js";

/** The newest version that we have read. A minor step only adds fields, but one of those could be a new condition. */
export const SCHEMA_VERSION = { major: 8, minor: 20 };

/** By the schema's number for each type: our name for it, and libtorch's number. */
export const SCALAR_TYPES = new Map<unknown, { name: string; code: number }>(
  Object.entries({
    ...{ uint8: 0, int8: 1, int16: 2, int32: 3, int64: 4, float16: 5, float32: 6, float64: 7 },
    ...{ complex32: 8, complex64: 9, complex128: 10, bool: 11, bfloat16: 15 },
  }).map(([name, code], index) => [index + 1, { name, code }]),
);

/** One of several cases, written as an object whose only key names the case. */
const tagged = z
  .custom<Record<string, unknown>>((value) => isJsonObject(value) && Object.keys(value).length === 1)
  .transform((object) => Object.entries(object)[0] as [tag: string, content: unknown]);
export type Tagged = z.infer<typeof tagged>;

const named = z.object({ name: z.string() });
const size = z.union([
  z.object({ as_int: z.int().min(0) }).transform(({ as_int }) => as_int),
  z.object({ as_expr: z.object({ expr_str: z.string() }) }).transform(({ as_expr }) => as_expr.expr_str),
]);
const sizes = z.array(size).max(LIMITS.tensorAxes);
const tensorMeta = z.object({ dtype: z.int(), sizes });
export type TensorMeta = z.infer<typeof tensorMeta>;

const graph = z.object({
  inputs: z.array(tagged),
  outputs: z.array(tagged),
  nodes: z.array(
    z.object({ target: z.string(), inputs: z.array(named.extend({ arg: tagged })), outputs: z.array(tagged) }),
  ),
  tensor_values: z.record(z.string(), z.unknown()),
});
export type Graph = z.infer<typeof graph>;

const bound = z.number().nullable();
const program = z.object({
  graph_module: z.object({
    graph,
    signature: z.object({ input_specs: z.array(tagged), output_specs: z.array(tagged) }),
  }),
  range_constraints: z.record(z.string(), z.object({ min_val: bound, max_val: bound })),
  guards_code: z.array(z.string()).default([]),
});
export type Program = z.infer<typeof program>;

const count = z.object({ as_int: z.int().min(0) }).transform(({ as_int }) => as_int);
const counts = z.array(count).max(LIMITS.tensorAxes);

const float = z.union([z.number(), z.enum(["Infinity", "-Infinity", "NaN"]).transform(Number)]);

const SCHEMAS = {
  program,
  tagged,
  named,
  tensorMeta,
  version: z.object({ major: z.int(), minor: z.int() }),
  subgraph: z.object({ graph }),
  list: z.array(z.unknown()),
  text: z.string(),
  flag: z.boolean(),
  integer: z.number().refine(Number.isInteger),
  float,
  complex: z.object({ real: float, imag: float }),
  /** An input that the file stores, with its name there. */
  storedInput: z.object({
    arg: named,
    parameter_name: z.string().optional(),
    buffer_name: z.string().optional(),
    tensor_constant_name: z.string().optional(),
  }),
  payloads: z.record(z.string(), z.unknown()),
  payload: z.object({ path_name: z.string(), use_pickle: z.boolean(), tensor_meta: z.unknown() }),
  storedMeta: z.object({ dtype: z.int(), sizes: counts, strides: counts, storage_offset: count }),
};

export function parse<Kind extends keyof typeof SCHEMAS>(
  path: string,
  kind: Kind,
  value: unknown,
): z.infer<(typeof SCHEMAS)[Kind]> {
  const { data, error } = SCHEMAS[kind].safeParse(value);
  if (!error) return data as z.infer<(typeof SCHEMAS)[Kind]>;
  throw damaged(path, `its graph has a wrong value at ${quote([kind, ...(error.issues[0]?.path ?? [])].join("."))}`);
}
