import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { cachePath, messageOf, PACKAGE_ROOT, SpeechError, usageError } from "../core/index.js";
import { fetchWhisperModel, findWhisperModel, type WhisperModel, whisperPath } from "../families/whisper/downloads.js";
import { hashFile } from "../io/checksum.js";
import { type DownloadProgress, download } from "../net/download.js";
import { isAbort } from "../net/http.js";
import { cachedHubFile, cachedHubModel, fetchHubFile, fetchHubModel } from "../net/hub/models.js";
import {
  checkContent,
  type FileRole,
  type HubFile,
  type HubSnapshot,
  type Preset,
  type PresetPart,
  partsOf,
} from "./preset.js";

export type { Preset };

export interface PresetFetchOptions {
  signal?: AbortSignal;
  onProgress?: DownloadProgress;
  only?: "encoder";
  whisperRoot?: string;
}

export const DEFAULT_PRESET: string = "wav2vec2_base_l10_km500";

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
  const nearest = closest(name.toLowerCase(), names);
  const guess = distance(name.toLowerCase(), nearest) <= nearest.length / 3 ? ` Did you mean ${nearest}?` : "";
  throw usageError(`There is no preset "${name}".${guess} The presets are ${names.join(", ")}.`);
}

/** Whether the preset would load with no network. */
export function isPresetReady(preset: Preset): boolean {
  return partsOf(preset).every(({ part }) => isPresent(part));
}

export function localPath({ source, file }: Exclude<PresetPart, HubSnapshot>): string {
  return source === "bundled" ? join(PACKAGE_ROOT, "models", file) : cachePath("models", file);
}

/** The local paths of a preset's files, fetched if need be. */
export async function presetFiles(
  preset: Preset,
  options: PresetFetchOptions = {},
): Promise<{ encoder: string } & Partial<Record<FileRole, string>>> {
  const files: Partial<Record<FileRole, string>> = {};
  // The small files first: if one cannot be had, nobody should wait for gigabytes to learn so.
  for (const { role, part } of partsOf(preset)) {
    if (role === "encoder" || (role === "quantizer" && options.only)) continue;
    files[role] = await obtain(preset, role, part, options);
  }
  return { encoder: await obtain(preset, "encoder", preset.encoder, options), ...files };
}

function isPresent(part: PresetPart): boolean {
  if (part.source === "hub") return cachedHubModel(part.name, part.revision) !== undefined;
  if (part.source === "hub-file" && cachedHubFile(part.name, part.path, part.revision)) return true;
  return existsSync(localPath(part)) || cachedByWhisper(part) !== undefined;
}

/** Finds the file in the cache of OpenAI's whisper package, which can save a download of gigabytes. */
function cachedByWhisper(part: Exclude<PresetPart, HubSnapshot>, root?: string): WhisperModel | undefined {
  const model = findWhisperModel(basename(part.file, ".pt"));
  return model?.sha256 === part.sha256 && existsSync(whisperPath(model, root)) ? model : undefined;
}

/** The Hub's cache names a file's content by its SHA-256, which the download has checked. A plain copy is hashed. */
async function withPublishedHash({ sha256 }: HubFile, path: string): Promise<string> {
  if (!sha256 || basename(realpathSync(path)) === sha256 || (await hashFile(path, "sha256")) === sha256) return path;
  throw new SpeechError("MODEL_MISMATCH", `${path} is not the published file, whose SHA-256 is ${sha256}.`);
}

async function obtain(
  preset: Preset,
  role: FileRole,
  part: PresetPart,
  { signal, onProgress, whisperRoot }: PresetFetchOptions,
): Promise<string> {
  if (part.source === "hub") {
    // A cached copy wins over a newer revision, which would change the preset's tokens.
    const { name, revision } = part;
    return cachedHubModel(name, revision) ?? fetchHubModel(name, { revision, signal, onProgress });
  }
  const path = localPath(part);
  if (part.source === "bundled") {
    if (existsSync(path) && (!part.sha256 || part.sha256 === (await hashFile(path, "sha256")))) return path;
    throw new SpeechError("MODEL_INVALID", `${path} is missing or altered. Install speechtok again.`);
  }
  if (existsSync(path)) return path;
  const whisper = cachedByWhisper(part, whisperRoot);
  if (whisper) return fetchWhisperModel(whisper, whisperRoot, { signal, onProgress });
  try {
    if (part.source === "hub-file") {
      const { name, revision } = part;
      const file =
        cachedHubFile(name, part.path, revision) ??
        (await fetchHubFile(name, part.path, { revision, signal, onProgress }));
      return await withPublishedHash(part, file);
    }
    const check = part.sha256
      ? { checksum: { algorithm: "sha256", hex: part.sha256 } as const }
      : { accept: (partial: string) => checkContent(preset, role, partial, part.file) };
    await download(part.url, path, { ...check, signal, onProgress });
    return path;
  } catch (cause) {
    if (isAbort(cause)) throw cause;
    const [file, place] =
      part.source === "url" ? [part.file, part.page ?? part.url] : [part.path, `${part.name} on the Hub`];
    const cure = `\`speechtok models --json\` lists the preset's files. Get ${file} from ${place} some other way, then run:\n  speechtok models add ${preset.name} ${file}`;
    throw new SpeechError("DOWNLOAD_FAILED", `${messageOf(cause)}\n${cure}`, { cause });
  }
}
