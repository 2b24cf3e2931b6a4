// Turns CosyVoice's ONNX graphs into the state dict of the s3tokenizer package. Most of their tensors have meaningless
// names, such as `onnx::MatMul_2228`, so each is known by the name of the node that takes it.

import { productOf, quote } from "../../core/index.js";
import type { OnnxGraph, OnnxNode } from "../../io/onnx.js";
import { invalid } from "../../io/problems.js";
import type { StoredTensor, Weights } from "../../io/tensor.js";

const CODEBOOK = "/quantizer/rq/model/layers.0/_codebook/";
const CURE = "Use the file that CosyVoice released, and not one that was optimised or exported again";

/** For each name of a node: the keys of its stored inputs, in order. */
const NODE_KEYS: [node: RegExp, ...keys: string[]][] = [
  [/^\/(conv[12])\/Conv$/, "encoder.$1.weight", "encoder.$1.bias"],
  [/^\/(blocks\.\d+)\/attn\/(query|key|value|out)\/MatMul$/, "encoder.$1.attn.$2.weight"],
  [/^\/(blocks\.\d+)\/attn\/(query|key|value|out)\/Add$/, "encoder.$1.attn.$2.bias"],
  [/^\/(blocks\.\d+)\/attn\/fsmn_block\/Conv$/, "encoder.$1.attn.fsmn_block.weight"],
  [/^\/(blocks\.\d+)\/mlp\/(mlp\.[02])\/MatMul$/, "encoder.$1.$2.weight"],
  [/^\/(blocks\.\d+)\/mlp\/(mlp\.[02])\/Add$/, "encoder.$1.$2.bias"],
  [/^\/(blocks\.\d+)\/(attn_ln|mlp_ln)\/LayerNormalization$/, "encoder.$1.$2.weight", "encoder.$1.$2.bias"],
  [/^\/(blocks\.\d+)\/(attn_ln|mlp_ln)\/Mul$/, "encoder.$1.$2.weight"],
  [/^\/(blocks\.\d+)\/(attn_ln|mlp_ln)\/Add_1$/, "encoder.$1.$2.bias"],
  [/^\/quantizer\/project_in\/MatMul$/, "quantizer._codebook.project_down.weight"],
  [/^\/quantizer\/project_in\/Add$/, "quantizer._codebook.project_down.bias"],
  [/^\/quantizer\/rq\/model\/layers\.0\/_codebook\/Pow_1$/, "quantizer._codebook.embed"],
];

/** The names by which the package finds some tensors. They stand in where a node is named otherwise than we expect. */
const TENSOR_NAMES: Record<string, string[]> = {
  "encoder.positional_embedding": ["encoders.positional_embedding"],
  "encoder.conv1.weight": ["onnx::Conv_1519", "onnx::Conv_2216", "encoders.conv1.weight"],
  "encoder.conv1.bias": ["onnx::Conv_1520", "onnx::Conv_2217", "encoders.conv1.bias"],
  "encoder.conv2.weight": ["onnx::Conv_1521", "onnx::Conv_2218", "encoders.conv2.weight"],
  "encoder.conv2.bias": ["onnx::Conv_1522", "onnx::Conv_2219", "encoders.conv2.bias"],
  "quantizer._codebook.project_down.weight": ["onnx::MatMul_2536"],
  "quantizer._codebook.project_down.bias": ["quantizer.project_in.bias"],
};

export function isS3Graph({ nodes }: OnnxGraph): boolean {
  const has = (prefix: string) => nodes.some(({ name }) => name.startsWith(prefix));
  return has("/blocks.0/attn/") && has("/quantizer/");
}

/** @returns The state dict, and the stride of the first convolution, which alone tells 25 Hz from 50 Hz. */
export function readS3Graph(path: string, graph: OnnxGraph): { weights: Weights; firstStride: number } {
  const names = namesByKey(graph);
  // The search reads the codebook a second time, perhaps from a copy.
  const searched = graph.nodes.filter(({ name }) => name.startsWith(CODEBOOK)).flatMap(({ inputs }) => inputs);
  const known = new Set([...names.values(), ...searched]);
  const weights = new Map<string, StoredTensor>();
  for (const [name, tensor] of graph.weights) {
    if (isWeight(tensor) && !known.has(name)) {
      throw invalid(path, `has the tensor ${quote(name)}, for which S3Tokenizer has no place`, CURE);
    }
  }
  for (const [key, name] of names) {
    const tensor = graph.weights.get(name) as StoredTensor;
    // ONNX stores a matrix as [in, out].
    const isTransposed = tensor.shape.length === 2 && key !== "encoder.positional_embedding";
    weights.set(
      key,
      isTransposed ? { ...tensor, shape: tensor.shape.toReversed(), strides: tensor.strides.toReversed() } : tensor,
    );
  }
  const strideOf = (conv: string) => {
    const name = names.get(`encoder.${conv}.weight`);
    if (name === undefined) throw invalid(path, `lacks the tensor encoder.${conv}.weight`, CURE);
    return graph.nodes.find(({ inputs }) => inputs.includes(name))?.lists.get("strides")?.[0] ?? 1;
  };
  const [firstStride, secondStride] = [strideOf("conv1"), strideOf("conv2")];
  if (![1, 2].includes(firstStride) || secondStride !== 2) {
    throw invalid(
      path,
      `has convolutions of the strides ${firstStride} and ${secondStride}, not 1 or 2 and then 2`,
      CURE,
    );
  }
  return { weights, firstStride };
}

function namesByKey({ nodes, weights }: OnnxGraph): Map<string, string> {
  const names = new Map<string, string>();
  for (const [key, candidates] of Object.entries(TENSOR_NAMES)) {
    const name = candidates.find((candidate) => weights.has(candidate));
    if (name !== undefined) names.set(key, name);
  }
  const storedInputs = ({ inputs }: OnnxNode) => inputs.filter((input) => isWeight(weights.get(input)));
  for (const node of nodes) {
    const [pattern, ...keys] = NODE_KEYS.find(([each]) => each.test(node.name)) ?? [];
    for (const [index, name] of storedInputs(node).entries()) {
      const key = keys[index];
      if (pattern && key) names.set(node.name.replace(pattern, key), name);
    }
  }
  return names;
}

/** A graph may also store shapes and single constants. */
function isWeight(tensor: StoredTensor | undefined): boolean {
  return tensor?.dtype.includes("float") === true && productOf(tensor.shape) > 1;
}
