import { messageOf, SpeechError } from "../core/errors.js";
import { widthOf } from "../engine/spec.js";
import { readStats } from "../families/stats.js";
import type { Preset, Role } from "./preset.js";

/**
 * Reads a file as the preset would, for want of a published hash.
 * @throws {@link SpeechError} `MODEL_MISMATCH` if it cannot fill that role.
 */
export async function checkContent(preset: Preset, role: Role, path: string, shownAs = path): Promise<void> {
  const problem = await problemWith(preset, role, path).catch((error) => messageOf(error).replaceAll(path, shownAs));
  if (problem) throw new SpeechError("MODEL_MISMATCH", `${shownAs} is not the ${role} of ${preset.name}: ${problem}`);
}

async function problemWith(preset: Preset, role: Role, path: string): Promise<string | undefined> {
  const { readEncoder, readQuantizer } = await import("../families/read.js");
  const { readCodec } = await import("../families/read-codec.js");
  const spec = preset.codebooks
    ? (await readCodec(path, preset.codebooks)).encoder
    : role === "encoder"
      ? await readEncoder(path, preset.layer)
      : await (role === "stats" ? readStats : readQuantizer)(path);
  if (spec.family === "torchscript") return "it is a TorchScript program, and a preset never runs one.";
  const family = preset[role]?.family;
  if (spec.family !== family) return `it holds a ${spec.family} model, not a ${family} one.`;
  const width = widthOf(spec);
  return width === preset.width ? undefined : `its width is ${width}, not ${preset.width}.`;
}
