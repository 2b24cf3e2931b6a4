import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { SpeechError } from "../core/index.js";
import { fetchWhisperModel, findWhisperModel } from "../families/whisper/downloads.js";
import {
  fetchHubFile,
  fetchHubModel,
  fetchHubQuantizer,
  type HubOptions,
  isHubName,
  soleQuantizer,
} from "../net/hub/models.js";
import type { FileRole } from "./preset.js";

export interface Located {
  path: string;
  /** What finds it again from another folder: an absolute path, or its name on the Hub. */
  address: string;
  downloaded: boolean;
}

const HUB_FILE = /^hf:\/\/([^/]+\/[^/]+)\/(.+)$/;

/** Finds a file, a folder, a Hub name, a Hub file (`hf://owner/name/file`) or an OpenAI name. A local path wins. */
export async function locate(
  role: FileRole | "codec",
  given: string,
  options: HubOptions & { whisperRoot?: string },
): Promise<Located> {
  // A folder of audio or results may well be called `base` or `small`.
  const whisper = role === "encoder" && !(await isModel(given)) ? findWhisperModel(given) : undefined;
  if (whisper) {
    const path = await fetchWhisperModel(whisper, options.whisperRoot, options);
    return { path, address: path, downloaded: true };
  }
  const [, repository, file] = HUB_FILE.exec(given) ?? [];
  if (repository && file)
    return { path: await fetchHubFile(repository, file, options), address: given, downloaded: true };
  const name = given.replace(/^hf:\/\//, "");
  if (role !== "stats" && !existsSync(given) && isHubName(name)) {
    const fetch = role === "quantizer" ? fetchHubQuantizer : fetchHubModel;
    const path = await fetch(name, options).catch((error) => {
      if (!(error instanceof SpeechError) || !/^(MODEL_NOT_FOUND|DOWNLOAD_FAILED)$/.test(error.code)) throw error;
      throw new SpeechError(error.code, `There is no local ${given}, so it was taken for a Hub name. ${error.message}`);
    });
    return { path, address: given, downloaded: true };
  }
  const path = resolve(given);
  if (role === "encoder" && /^[\w-]+(\.en)?$/.test(given) && !existsSync(path)) {
    const others =
      "A Hub name is like openai/whisper-tiny, and OpenAI's own are like tiny or large-v2; any other model goes by its path.";
    throw new SpeechError("MODEL_NOT_FOUND", `${path} does not exist. ${others}`);
  }
  const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
  if (role === "quantizer" && isFolder && !existsSync(join(path, "config.json"))) {
    return locate(role, join(path, soleQuantizer(await readdir(path), given, `${path}/`)), options);
  }
  return { path, address: path, downloaded: false };
}

async function isModel(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() || existsSync(join(path, "config.json"));
}
