import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { hashFile } from "../download/checksum.js";
import { type DownloadProgress, download } from "../download/download.js";
import { isAbort } from "../download/http.js";
import { messageOf, SpeechError } from "../errors.js";
import { cachePath, PACKAGE_ROOT } from "../paths.js";
import { fetchHubEncoder, isHubEncoderCached } from "./hub.js";
import type { BundledFile, Preset, PresetPart, PublishedFile, Role } from "./preset.js";
import { checkContent } from "./preset-content.js";
import { fetchWhisperModel, findWhisperModel, type WhisperModel, whisperPath } from "./whisper-models.js";

export type { Preset };

export interface PresetFetchOptions {
  signal?: AbortSignal;
  onProgress?: DownloadProgress;
  only?: "encoder";
  whisperRoot?: string;
}

export const DEFAULT_PRESET: string = "wav2vec2_base_l9_km500";

export function listPresets(): Preset[] {
  return JSON.parse(readFileSync(join(PACKAGE_ROOT, "models/presets.json"), "utf8"));
}

export function findPreset(name: string): Preset | undefined {
  return listPresets().find((preset) => preset.name === name);
}

export function requirePreset(name: string): Preset {
  const preset = findPreset(name);
  if (preset) return preset;
  const names = listPresets().map((known) => known.name);
  throw new SpeechError("INVALID_ARGUMENT", `There is no preset "${name}". The presets are ${names.join(", ")}.`);
}

/** Whether the preset would load with no network. */
export function isPresetReady({ encoder, quantizer }: Preset): boolean {
  return isPresent(encoder) && isPresent(quantizer);
}

export function localPath({ source, file }: PublishedFile | BundledFile): string {
  return source === "bundled" ? join(PACKAGE_ROOT, "models", file) : cachePath("models", file);
}

/** The local paths of a preset's files, fetched if need be. */
export async function presetFiles(
  preset: Preset,
  options: PresetFetchOptions = {},
): Promise<{ encoder: string; quantizer?: string }> {
  if (options.only === "encoder") return { encoder: await obtain(preset, "encoder", options) };
  // The small file first: if it cannot be had, nobody should wait for gigabytes to learn so.
  const quantizer = await obtain(preset, "quantizer", options);
  return { encoder: await obtain(preset, "encoder", options), quantizer };
}

function isPresent(part: PresetPart): boolean {
  return part.source === "hub"
    ? isHubEncoderCached(part.name, part.revision)
    : existsSync(localPath(part)) || cachedByWhisper(part) !== undefined;
}

/** Users of OpenAI's package have these gigabytes already. */
function cachedByWhisper(part: PublishedFile | BundledFile, root?: string): WhisperModel | undefined {
  const model = part.family === "whisper" ? findWhisperModel(basename(part.file, ".pt")) : undefined;
  return model && existsSync(whisperPath(model, root)) ? model : undefined;
}

async function obtain(
  preset: Preset,
  role: Role,
  { signal, onProgress, whisperRoot }: PresetFetchOptions,
): Promise<string> {
  const part = preset[role];
  if (part.source === "hub") return fetchHubEncoder(part.name, { revision: part.revision, signal, onProgress });
  const path = localPath(part);
  const whisper = cachedByWhisper(part, whisperRoot);
  if (whisper && !existsSync(path)) return fetchWhisperModel(whisper, whisperRoot, { signal, onProgress });
  if (part.source === "bundled") {
    if (existsSync(path) && (!part.sha256 || part.sha256 === (await hashFile(path, "sha256")))) return path;
    throw new SpeechError("MODEL_INVALID", `${path} is missing or altered. Install speechtok again.`);
  }
  const check = part.sha256
    ? { checksum: { algorithm: "sha256", hex: part.sha256 } as const }
    : { accept: (partial: string) => checkContent(preset, role, partial, part.file) };
  try {
    await download(part.url, path, { ...check, signal, onProgress });
    return path;
  } catch (cause) {
    if (isAbort(cause)) throw cause;
    const cure =
      `Get ${part.file} from ${part.page ?? part.url} some other way, then run:\n` +
      `  speechtok models add ${preset.name} ${part.file}`;
    throw new SpeechError("DOWNLOAD_FAILED", `${messageOf(cause)}\n${cure}`, { cause });
  }
}
