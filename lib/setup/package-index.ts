import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, SpeechError } from "../core/index.js";
import { hashFile } from "../io/checksum.js";
import { type DownloadProgress, download } from "../net/download.js";
import { basicAuthorization, getText, type RequestOptions, withoutSecrets } from "../net/http.js";
import type { PipSettings } from "./pip-settings.js";
import type { Wheel } from "./wheels.js";

const ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";

/**
 * The path of a pinned wheel: in one of pip's `find-links` folders, or else downloaded into `folder`.
 * @param otherwise - The last cure that an error offers.
 */
export async function obtainWheel(
  wheel: Wheel,
  folder: string,
  pip: PipSettings,
  onProgress?: DownloadProgress,
  otherwise = "or use a PyTorch that you have: speechtok setup --libtorch DIR",
): Promise<string> {
  const destination = join(folder, wheel.file);
  for (const place of [folder, ...pip.findLinks]) {
    const path = join(place.startsWith("file:") ? fileURLToPath(place) : place, wheel.file);
    if (!existsSync(path)) continue;
    if ((await hashFile(path, "sha256")) === wheel.sha256) return path;
    throw new SpeechError("DOWNLOAD_FAILED", `${path} does not have the pinned SHA-256. Remove it.`);
  }
  const request = { proxy: pip.proxy, caFile: pip.caFile, stallMs: Math.max(pip.timeoutSeconds ?? 0, 60) * 1000 };
  const problems = pip.indexes.length === 0 ? ["pip is set to use no index."] : [];
  for (const index of pip.indexes) {
    try {
      const url = await locate(wheel, index, request);
      const authorization = url.origin === new URL(index).origin ? basicAuthorization(new URL(index)) : undefined;
      const checksum = { algorithm: "sha256", hex: wheel.sha256 } as const;
      const label = wheel.file.split("-", 2).join(" ");
      await download(url.href, destination, { ...request, authorization, checksum, label, onProgress });
      return destination;
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  const cure = `Check the network, HTTPS_PROXY and PIP_INDEX_URL; or put ${wheel.file} in a folder named by PIP_FIND_LINKS; ${otherwise}`;
  throw new SpeechError("DOWNLOAD_FAILED", [...problems, cure].join("\n"));
}

/** Looks a wheel up in a simple index, which may answer in JSON (PEP 691) or HTML (PEP 503). */
export async function locate(wheel: Wheel, index: string, request: RequestOptions): Promise<URL> {
  const project = wheel.file.slice(0, wheel.file.indexOf("-")).replaceAll("_", "-");
  const page = await getText(`${index.replace(/\/+$/, "")}/${project}/`, { ...request, headers: { accept: ACCEPT } });
  const links: string[] = page.header("content-type")?.includes("json")
    ? JSON.parse(page.text).files.map((file: { url: string }) => file.url)
    : [...page.text.matchAll(/href\s*=\s*(["'])(.*?)\1/gi)].map(([, , link = ""]) => link.replaceAll("&amp;", "&"));
  const link = links.find((link) => `/${link.replace(/[?#].*/, "")}`.endsWith(`/${wheel.file}`));
  if (!link) throw new SpeechError("DOWNLOAD_FAILED", `The index ${withoutSecrets(index)} has no ${wheel.file}.`);
  return new URL(link, page.url);
}
