import { quote } from "../../core/index.js";
import { LIMITS } from "../../io/limits.js";
import { invalid, overLimit } from "../../io/problems.js";
import { MODEL_LIMITS } from "../common/refusals.js";

export interface ConvLayer {
  channels: number;
  kernel: number;
  stride: number;
}

type Value = number | Value[];

/**
 * Works out fairseq's `conv_feature_layers`, which fairseq hands to `eval`: `[(512,10,5)] + [(512,3,2)] * 4`.
 * Whole numbers, lists, tuples, `+`, `*` and brackets are all that is understood.
 */
export function parseConvLayers(path: string, expression: string): ConvLayer[] {
  if (expression.length > MODEL_LIMITS.convExpressionLength) {
    throw overLimit(path, "characters in conv_feature_layers", MODEL_LIMITS.convExpressionLength);
  }
  const cure = "It must be a list of (channels, kernel, stride)";
  const malformed = () => invalid(path, `sets conv_feature_layers to ${quote(expression)}`, cure);
  const tokens = expression.match(/\d+|\S/g) ?? [];
  let next = 0;
  const accept = (token: string) => tokens[next] === token && ++next > 0;
  const checkLength = (length: number) => {
    if (length > MODEL_LIMITS.convLayers)
      throw overLimit(path, "layers in conv_feature_layers", MODEL_LIMITS.convLayers);
  };

  function sum(depth: number): Value {
    let left = product(depth);
    while (accept("+")) {
      const right = product(depth);
      if (typeof left === "number" && typeof right === "number") left += right;
      else if (Array.isArray(left) && Array.isArray(right)) left = [...left, ...right];
      else throw malformed();
      if (Array.isArray(left)) checkLength(left.length);
    }
    return left;
  }

  function product(depth: number): Value {
    let left = atom(depth);
    while (accept("*")) {
      const right = atom(depth);
      const [times, repeated]: [Value, Value] = typeof right === "number" ? [right, left] : [left, right];
      if (typeof times !== "number" || !Number.isSafeInteger(times)) throw malformed();
      if (Array.isArray(repeated)) checkLength(Math.max(1, repeated.length) * times);
      left = Array.isArray(repeated) ? Array.from({ length: times }, () => repeated).flat() : repeated * times;
    }
    return left;
  }

  function atom(depth: number): Value {
    if (depth > MODEL_LIMITS.convExpressionNesting) {
      throw overLimit(path, "levels of brackets in conv_feature_layers", MODEL_LIMITS.convExpressionNesting);
    }
    const token = tokens[next++] ?? "";
    if (/^\d/.test(token)) return Number(token);
    if (token !== "[" && token !== "(") throw malformed();
    const closer = token === "[" ? "]" : ")";
    const items: Value[] = [];
    while (!accept(closer)) {
      const item = sum(depth + 1);
      // Round brackets around one value with no comma only group.
      if (closer === ")" && items.length === 0 && accept(closer)) return item;
      checkLength(items.push(item));
      if (!accept(",") && tokens[next] !== closer) throw malformed();
    }
    return items;
  }

  const layers = sum(0);
  if (next < tokens.length || !Array.isArray(layers) || layers.length === 0) throw malformed();
  return layers.map((layer) => {
    const [channels, kernel, stride] = Array.isArray(layer) && layer.length === 3 ? layer : [];
    if (!isSize(channels) || !isSize(kernel) || !isSize(stride)) throw malformed();
    return { channels, kernel, stride };
  });
}

function isSize(value: Value | undefined): value is number {
  return typeof value === "number" && value >= 1 && value <= LIMITS.size;
}
