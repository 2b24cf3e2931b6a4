import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { copyFile, mkdir, rename, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";

export const isCommit = (text: string): boolean => /^[\da-f]{40}$/.test(text);

/** Whether a name, joined to a folder, stays inside it. */
export function staysInside(name: string): boolean {
  return name.split("/").every((part) => part !== "" && part !== "." && part !== ".." && !/[\\\0]/.test(part));
}

/** A path from the environment, with `~` expanded as huggingface_hub does. */
export function pathSetting(name: string): string | undefined {
  const value = process.env[name];
  return value ? resolve(value.replace(/^~(?=\/|$)/, () => homedir())) : undefined;
}

export function hubHome(): string {
  return pathSetting("HF_HOME") ?? join(pathSetting("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");
}

export function hubCacheFolder(): string {
  return pathSetting("HF_HUB_CACHE") ?? pathSetting("HUGGINGFACE_HUB_CACHE") ?? join(hubHome(), "hub");
}

export type RepoKind = "model" | "dataset";

/** One repository's folder in the layout of Python's huggingface_hub, so that each finds what the other has fetched. */
export class HubCache {
  /** The root of the cache, which holds all repositories. */
  readonly folder: string;
  readonly #root: string;

  constructor(name: string, kind: RepoKind = "model", folder = hubCacheFolder()) {
    this.folder = resolve(folder);
    this.#root = join(this.folder, `${kind}s--${name.replace("/", "--")}`);
  }

  snapshot(commit: string, file = ""): string {
    return join(this.#root, "snapshots", commit, file);
  }

  blob(id: string): string {
    return join(this.#root, "blobs", id);
  }

  tree(commit: string): string {
    return join(this.#root, "trees", `${commit}.json`);
  }

  /** The folder for the ranges that were read of a blob before its download. huggingface_hub has no such folder. */
  parts(blobId: string): string {
    return join(this.#root, ".parts", blobId);
  }

  /** The commit that a revision named when it was last fetched. */
  commitOf(revision: string): string | undefined {
    if (isCommit(revision)) return revision;
    const ref = join(this.#root, "refs", revision);
    const commit = existsSync(ref) ? readFileSync(ref, "utf8").trim() : "";
    return isCommit(commit) ? commit : undefined;
  }

  async recordCommit(revision: string, commit: string): Promise<void> {
    if (this.commitOf(revision) === commit) return;
    await saveFile(join(this.#root, "refs", revision), commit);
  }

  isKnownAbsent(commit: string, file: string): boolean {
    return existsSync(join(this.#root, ".no_exist", commit, file));
  }

  async recordAbsence(commit: string, file: string): Promise<void> {
    await saveFile(join(this.#root, ".no_exist", commit, file), "");
  }

  async link(commit: string, file: string, blobId: string): Promise<void> {
    const target = this.snapshot(commit, file);
    const blob = this.blob(blobId);
    // Some file systems have no symbolic links.
    await replace(target, (path) => symlink(relative(dirname(target), blob), path).catch(() => copyFile(blob, path)));
  }
}

export function saveFile(target: string, content: string | Uint8Array): Promise<void> {
  return replace(target, (path) => writeFile(path, content));
}

async function replace(target: string, create: (path: string) => Promise<void>): Promise<void> {
  const temporary = `${target}.${randomUUID()}`;
  await mkdir(dirname(target), { recursive: true });
  await create(temporary);
  await rename(temporary, target);
}
