// Reads an ONNX file as data: its stored tensors, and which nodes take them. Nothing in its graph is ever run.

import { damaged, unsupported } from "./problems.js";
import { ProtobufFile, textOf } from "./protobuf.js";
import type { ByteSource } from "./source.js";
import { rowMajorStrides, type StoredTensor, toAxes, type Weights } from "./tensor.js";

// The numbers of the fields in onnx.proto.
const MODEL = { graph: 7 };
const GRAPH = { node: 1, initializer: 5 };
const NODE = { input: 1, name: 3, attribute: 5 };
const ATTRIBUTE = { name: 1, ints: 8 };
const TENSOR = { dims: 1, dataType: 2, floatData: 4, name: 8, rawData: 9, doubleData: 10, externalData: 13 };

const DATA_TYPES: Record<number, string> = { 1: "float32", 10: "float16", 11: "float64", 16: "bfloat16" };

export interface OnnxNode {
  name: string;
  inputs: string[];
  /** The attributes that are lists of integers, such as `strides`. */
  lists: Map<string, number[]>;
}

export interface OnnxGraph {
  nodes: OnnxNode[];
  /** The initializers, by name. */
  weights: Weights;
}

/** ONNX has no signature. A file starts with its small version number, and then one of the model's other fields. */
export function looksLikeOnnx(head: Buffer): boolean {
  const [versionTag, version = 0, nextTag = 0] = head;
  return versionTag === 0x08 && version > 0 && version < 64 && [0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a].includes(nextTag);
}

export async function readOnnx(source: ByteSource): Promise<OnnxGraph> {
  const file = new ProtobufFile();
  const nodes: OnnxNode[] = [];
  const weights = new Map<string, StoredTensor>();
  for await (const { number, contents: graph } of file.fieldsOf(source)) {
    if (number !== MODEL.graph || !graph) continue;
    for await (const { number, contents } of file.fieldsOf(graph)) {
      if (contents && number === GRAPH.node) nodes.push(await readNode(file, contents));
      if (contents && number === GRAPH.initializer) weights.set(...(await readTensor(file, contents)));
    }
  }
  if (nodes.length === 0) throw damaged(source.path, "it has no graph");
  return { nodes, weights };
}

async function readNode(file: ProtobufFile, message: ByteSource): Promise<OnnxNode> {
  const node: OnnxNode = { name: "", inputs: [], lists: new Map() };
  for await (const field of file.fieldsOf(message)) {
    if (field.number === NODE.name) node.name = await textOf(field);
    if (field.number === NODE.input) node.inputs.push(await textOf(field));
    if (field.number !== NODE.attribute || !field.contents) continue;
    let name = "";
    const integers: number[][] = [];
    for await (const part of file.fieldsOf(field.contents)) {
      if (part.number === ATTRIBUTE.name) name = await textOf(part);
      if (part.number === ATTRIBUTE.ints) integers.push(await file.integersOf(part));
    }
    if (integers.length > 0) node.lists.set(name, integers.flat());
  }
  return node;
}

async function readTensor(file: ProtobufFile, message: ByteSource): Promise<[string, StoredTensor]> {
  const { path } = message;
  const dims: number[][] = [];
  let [name, dtype, data] = ["", "", message.slice(0, 0, "a tensor")];
  for await (const field of file.fieldsOf(message)) {
    const { number, integer = 0, contents = data } = field;
    if (number === TENSOR.name) name = await textOf(field);
    if (number === TENSOR.dims) dims.push(await file.integersOf(field));
    if (number === TENSOR.dataType) dtype = DATA_TYPES[integer] ?? `ONNX's type ${integer}`;
    // A packed list of floats has the same bytes as raw data.
    if ([TENSOR.rawData, TENSOR.floatData, TENSOR.doubleData].includes(number)) data = contents;
    if (number === TENSOR.externalData) {
      const cure = "A path in a checkpoint is never opened, so save the model as one file";
      throw unsupported(path, "an ONNX graph whose weights lie in other files", cure);
    }
  }
  const shape = toAxes(path, dims.flat());
  return [name, { dtype, shape, strides: rowMajorStrides(shape), offset: 0, storage: async () => data }];
}
