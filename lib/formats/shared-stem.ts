import { existsSync, statSync } from "node:fs";
import { hashFile } from "../io/checksum.js";
import type { PendingFile } from "../io/pending-file.js";
import { withExtension } from "./names.js";
import { FORMATS, formatOf } from "./table.js";

/**
 * x.npz, x.npy and x.km share x.ids and x.recipe.json. That is right for one result in two formats, and otherwise
 * leaves the older file with sidecars that are not its own.
 * @returns A warning, if publishing the sealed `sidecars` of `path` will do that.
 */
export async function sharedStemWarning(path: string, sidecars: readonly PendingFile[]): Promise<string | undefined> {
  const siblings = siblingsOf(path);
  if (siblings.length === 0) return undefined;

  const changed: string[] = [];
  for (const sidecar of sidecars) {
    const old = await digest(sidecar.path);
    if (old !== undefined && old !== (await digest(sidecar.temporaryPath))) changed.push(sidecar.path);
  }
  if (changed.length === 0) return undefined;
  const effect = `Writing ${path} replaced ${changed.join(" and ")}, which no longer describe${changed.length > 1 ? "" : "s"}`;
  return `${effect} ${siblings.join(" or ")}. Give results names that differ in more than the extension.`;
}

/** The path of a result's `.ids` or `.recipe.json`, unless a later result of the same stem has replaced it. */
export function ownSidecar(path: string, extension: string): string | undefined {
  const sidecar = withExtension(path, extension);
  if (!formatOf(path)?.positional || !existsSync(sidecar)) return undefined;
  const { mtimeMs } = statSync(path);
  return siblingsOf(path).some((sibling) => statSync(sibling).mtimeMs > mtimeMs) ? undefined : sidecar;
}

function siblingsOf(path: string): string[] {
  // Without its companion, a file of such a name is no result, but may be a k-means model.
  return FORMATS.filter((format) => format.positional && format !== formatOf(path))
    .filter(({ extension, companion = extension }) => existsSync(withExtension(path, companion)))
    .map(({ extension }) => withExtension(path, extension))
    .filter((sibling) => existsSync(sibling));
}

function digest(path: string): Promise<string | undefined> {
  return hashFile(path, "sha256").catch(() => undefined);
}
