import { SpeechError } from "../../core/errors.js";

/**
 * Picks the quantizer among the files of a folder or a Hub repository.
 * @param prefix - What goes before a file's name to address it.
 */
export function soleQuantizer(files: readonly string[], place: string, prefix: string): string {
  const candidates = files
    .filter((file) => !/stats/i.test(file) && /^[^.].*\.(pkl|bin|npy|joblib|pt|safetensors)$/i.test(file))
    .sort();
  const [first] = candidates;
  if (first && candidates.length === 1) return first;
  const problem = first
    ? `holds several files that may be the quantizer: ${candidates.slice(0, 10).join(", ")}`
    : "holds no .pkl, .bin, .npy, .joblib, .pt or .safetensors file";
  throw new SpeechError("MODEL_NOT_FOUND", `${place} ${problem}. Name the file, as in ${prefix}FILE.`);
}
