import { counted } from "../core/index.js";
import { familyOfEncoder, familyOfQuantizer } from "../families/table.js";
import type { Recipe } from "./recipe.js";

/** Says what a recipe is, such as "Whisper; layer 12; k-means; fp32". */
export function recipeInWords(recipe: Recipe): string {
  const { preset, encoder, quantizer, layer, layers, codebooks, precision, plan, dedup, bpe } = recipe;
  const family = familyOfEncoder(encoder);
  const depth = layers ? `layers ${layers.join(", ")}` : layer === "final" ? "final output" : `layer ${layer}`;
  const parts =
    family?.role === "codec"
      ? [codebooks !== undefined && counted(codebooks, "codebook")]
      : [family && depth, quantizer && (familyOfQuantizer(quantizer)?.title ?? "a quantizer for each")];
  const words = [
    family?.title ?? "Given features",
    ...parts,
    plan ? "--precision fast" : precision,
    dedup && "runs merged",
    bpe && "BPE",
  ];
  return words.filter(Boolean).join("; ") + (preset ? ` (preset ${preset})` : "");
}
