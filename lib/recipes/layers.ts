// Several layers of one encoder in one pass. Their features lie side by side in a frame, and each has its quantizer.

import { type ModelOptions, sumOf, usageError } from "../core/index.js";
import type { EncoderSpec, Layer, ModelSpec } from "../engine/spec.js";

export const LAYER = "{layer}";

export function fillLayer(template: string, layer: Layer): string {
  return template.replaceAll(LAYER, String(layer));
}

/** Refuses a file name that several layers would share. */
export function requireNameForEach(flag: string, template: string, layers: readonly Layer[]): void {
  if (layers.length === 1 || template.includes(LAYER)) return;
  throw usageError(`Each of --layers has its own quantizer. Put ${LAYER} in the name, as in ${flag} 'km${LAYER}.npy'.`);
}

export function checkLayerOptions({ layer, layers, stats, quantizer }: ModelOptions): void {
  if (!layers) return;
  if (layer !== undefined) throw usageError("--layer and --layers both choose layers. Leave one out.");
  if (stats !== undefined) throw usageError("--stats is of one layer. Leave it out, or give --layer.");
  if (quantizer !== undefined) requireNameForEach("--quantizer", quantizer, layers);
}

/** The encoder that runs as far as the deepest of these, and gives the outputs of all. */
export function joinEncoders(eachLayer: EncoderSpec[]): EncoderSpec {
  // The engine numbers the final output as the block after the last.
  const depths = eachLayer.map(({ layer, settings }) => (layer === "final" ? Number(settings.blocks) + 1 : layer));
  const deepest = eachLayer[depths.indexOf(Math.max(...depths))] as EncoderSpec;
  const width = sumOf(eachLayer.map((encoder) => encoder.width ?? 0));
  return { ...deepest, settings: { ...deepest.settings, layers: depths }, width, eachLayer };
}

export function joinQuantizers(template: string, parts: ModelSpec[]): ModelSpec {
  return { family: "per-layer", settings: {}, tensors: {}, path: template, parts, warnings: [] };
}

/** Each layer's encoder with its quantizer. For a model of one layer, that is the model itself. */
export function layersOf<Model extends { encoder: EncoderSpec; quantizer?: ModelSpec }>(model: Model): Model[] {
  const { encoder, quantizer } = model;
  return (
    encoder.eachLayer?.map((each, index) => ({ ...model, encoder: each, quantizer: quantizer?.parts?.[index] })) ?? [
      model,
    ]
  );
}
