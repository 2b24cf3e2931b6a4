// RepCodec's tensors: our name for each, the original's key and its shape, in the order of the original's parameters.

import type { TensorRef } from "../../io/tensor.js";
import type { DecoderLayout, RepCodecLayout } from "./layout.js";

export interface Slot {
  name: string;
  key: string;
  shape: number[];
  /** RepCodec keeps each code in a column, and we in a row. The shape is RepCodec's. */
  transposed?: true;
}

export const PROJECTOR_KEY = "projector.project.conv.weight";

export function encoderSlots(layout: RepCodecLayout): Slot[] {
  let width = layout.encodeWidth;
  const slots = conv("input", "encoder.conv.conv", [width, layout.inputWidth, layout.inputKernel]);
  for (const [block, { width: outputs, stride }] of layout.blocks.entries()) {
    const [name, key] = [`blocks.${block}`, `encoder.conv_blocks.${block}`];
    const shape = [outputs, width, stride === 1 ? 3 : 2 * stride];
    slots.push(...units(name, key, width, layout));
    slots.push(...conv(`${name}.conv`, `${key}.conv.conv`, shape, layout.blockBias && outputs));
    width = outputs;
  }
  return slots;
}

export function projectorSlot({ codeWidth, blocks }: RepCodecLayout): Slot {
  return { name: "projector.weight", key: PROJECTOR_KEY, shape: [codeWidth, blocks.at(-1)?.width ?? 0, 3] };
}

export function decoderSlots({ codeWidth, blockBias }: RepCodecLayout, decoder: DecoderLayout): Slot[] {
  const { blocks, kernel, outputWidth } = decoder;
  const slots = conv("decoder.input", "decoder.conv1.conv", [blocks[0]?.inputs ?? 0, codeWidth, kernel]);
  for (const [block, { inputs, outputs, stride }] of blocks.entries()) {
    const [name, key] = [`decoder.blocks.${block}`, `decoder.conv_blocks.${block}`];
    const [kind, shape] = stride === 1 ? ["conv", [outputs, inputs, 3]] : ["deconv", [inputs, outputs, 2 * stride]];
    slots.push(...conv(`${name}.conv`, `${key}.conv.${kind}`, shape, blockBias && outputs));
    slots.push(...units(name, key, outputs, decoder));
  }
  const outputShape = [outputWidth, blocks.at(-1)?.outputs ?? 0, kernel];
  return [...slots, ...conv("decoder.output", "decoder.conv2.conv", outputShape)];
}

/** For each codebook: its codes, then the two moving averages that only training needs. */
export function codebookSlots({ codebooks, codeWidth, codes }: RepCodecLayout): [Slot, Slot, Slot][] {
  return Array.from({ length: codebooks }, (_, stage) => {
    const key = `quantizer.codebook.layers.${stage}`;
    return [
      { name: `codebook.${stage}`, key: `${key}.embed`, shape: [codeWidth, codes], transposed: true },
      { name: `counts.${stage}`, key: `${key}.cluster_size`, shape: [codes] },
      { name: `sums.${stage}`, key: `${key}.embed_avg`, shape: [codeWidth, codes], transposed: true },
    ];
  });
}

export function inOurLayout(slots: readonly Slot[], tensors: Record<string, TensorRef>): Record<string, TensorRef> {
  const turned = { ...tensors };
  for (const { name, transposed } of slots) {
    const ref = tensors[name];
    if (ref && transposed) turned[name] = { ...ref, shape: ref.shape.toReversed(), strides: ref.strides.toReversed() };
  }
  return turned;
}

function conv(name: string, key: string, shape: number[], biases: number | false = false): Slot[] {
  const weight = { name: `${name}.weight`, key: `${key}.weight`, shape };
  return biases === false ? [weight] : [weight, { name: `${name}.bias`, key: `${key}.bias`, shape: [biases] }];
}

function units(name: string, key: string, width: number, half: RepCodecLayout | DecoderLayout): Slot[] {
  return half.dilations.flatMap((_, unit) => [
    ...conv(`${name}.units.${unit}.conv1`, `${key}.res_units.${unit}.conv1.conv`, [width, width, half.unitKernel]),
    ...conv(`${name}.units.${unit}.conv2`, `${key}.res_units.${unit}.conv2`, [width, width, 1]),
  ]);
}
