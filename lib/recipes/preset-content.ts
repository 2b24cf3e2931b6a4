import { messageOf, SpeechError } from "../core/errors.js";
import { readModel } from "../families/read.js";
import { readStats } from "../families/stats.js";
import type { FileRole, Preset } from "./preset.js";

/**
 * Reads a file as the preset would, for want of a published hash.
 * @throws {@link SpeechError} `MODEL_MISMATCH` if it cannot fill that role.
 */
export async function checkContent(preset: Preset, role: FileRole, path: string, shownAs = path): Promise<void> {
  const problem = await problemWith(preset, role, path).catch((error) => messageOf(error).replaceAll(path, shownAs));
  if (problem) throw new SpeechError("MODEL_MISMATCH", `${shownAs} is not the ${role} of ${preset.name}: ${problem}`);
}

async function problemWith(preset: Preset, role: FileRole, path: string): Promise<string | undefined> {
  const { layer, codebooks } = preset;
  const codec = codebooks ? await readModel("codec", path) : undefined;
  const spec = codec?.encoder ?? (await (role === "stats" ? readStats(path) : readModel(role, path, { layer })));
  if (spec.isProgram) return "it is a TorchScript program, and a preset never runs one.";
  const family = preset[role]?.family;
  if (spec.family !== family) return `it holds a ${spec.family} model, not a ${family} one.`;
  const { sampleRate = preset.sampleRate } = spec.settings;
  if (preset.sampleRate && sampleRate !== preset.sampleRate)
    return `it runs at ${sampleRate} Hz, not ${preset.sampleRate}.`;
  if (codec) await readModel("codec", path, { codebooks });
  return spec.width === preset.width ? undefined : `its width is ${spec.width}, not ${preset.width}.`;
}
