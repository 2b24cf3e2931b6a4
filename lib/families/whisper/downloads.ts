import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { cacheHome, messageOf, SpeechError } from "../../core/index.js";
import { hashFile } from "../../io/checksum.js";
import { download } from "../../net/download.js";
import { isAbort } from "../../net/http.js";
import type { HubOptions } from "../../net/hub/models.js";

const SHA256 = new Map([
  ["tiny.en", "d3dd57d32accea0b295c96e26691aa14d8822fac7d9d27d5dc00b4ca2826dd03"],
  ["tiny", "65147644a518d12f04e32d6f3b26facc3f8dd46e5390956a9424a650c0ce22b9"],
  ["base.en", "25a8566e1d0c1e2231d1c762132cd20e0f96a85d16145c3a00adf5d1ac670ead"],
  ["base", "ed3a0b6b1c0edf879ad9b11b1af5a0e6ab5db9205f891f668f8b0e6c6326e34e"],
  ["small.en", "f953ad0fd29cacd07d5a9eda5624af0f6bcf2258be67c92b79389873d91e0872"],
  ["small", "9ecf779972d90ba49c06d968637d720dd632c55bbf19d441fb42bf17a411e794"],
  ["medium.en", "d7440d1dc186f76616474e0ff0b3b6b879abc9d1a4926b7adfa41db2d497ab4f"],
  ["medium", "345ae4da62f9b3d59415adc60127b97c714f32e89e936602e85993674d08dcb1"],
  ["large-v1", "e4b87e7e0bf463eb8e6956e646f1e277e901512310def2c24bf0e11bd3c28e9a"],
  ["large-v2", "81f7c96c852ee8fc832187b0132e569d6c3065a3252ed18e56effd0b6a73e524"],
  ["large-v3", "e5b1a55b89c1367dacf97e3e19bfd829a01529dbfdeefa8caeb59b3f1b81dadb"],
  ["large-v3-turbo", "aff26ae408abcba5fbf8813c21e62b0941638c5f6eebfb145be0c9839262a19a"],
]);
const ALIASES = new Map([
  ["large", "large-v3"],
  ["turbo", "large-v3-turbo"],
]);

export interface WhisperModel {
  name: string;
  url: string;
  sha256: string;
}

export function findWhisperModel(given: string): WhisperModel | undefined {
  const name = ALIASES.get(given) ?? given;
  const sha256 = SHA256.get(name);
  if (!sha256) return undefined;
  return { name, sha256, url: `https://openaipublic.azureedge.net/main/whisper/models/${sha256}/${name}.pt` };
}

/** @param root - By default, the folder that OpenAI's own package uses, so that the two share their files. */
export function whisperPath({ name }: WhisperModel, root?: string): string {
  return resolve(root ?? join(cacheHome(), "whisper"), `${name}.pt`);
}

/** The local path of one of OpenAI's models, fetched if need be, and checked against its hash either way. */
export async function fetchWhisperModel(
  model: WhisperModel,
  root: string | undefined,
  { signal, onProgress }: HubOptions = {},
): Promise<string> {
  const path = whisperPath(model, root);
  if (existsSync(path)) {
    const found = await hashFile(path, "sha256").catch((error) => `unknown (${messageOf(error)})`);
    if (found === model.sha256) return path;
    // OpenAI's loader overwrites such a file. It may be somebody's fine-tuned model.
    const problem = `${path} is not OpenAI's ${model.name}: its SHA-256 is ${found}, not ${model.sha256}.`;
    const cure = "Delete it to fetch that again, or give its path to use it as it is.";
    throw new SpeechError("MODEL_MISMATCH", `${problem} ${cure}`);
  }
  try {
    await download(model.url, path, { checksum: { algorithm: "sha256", hex: model.sha256 }, signal, onProgress });
    return path;
  } catch (cause) {
    if (isAbort(cause)) throw cause;
    const cure = `Put that file at ${path} some other way, or name openai/whisper-${model.name} on the Hub instead.`;
    throw new SpeechError("DOWNLOAD_FAILED", `${messageOf(cause)}\n${cure}`, { cause });
  }
}
