// The listing of a whole repository, as huggingface_hub keeps it in trees/COMMIT.json.

import { z } from "zod";
import type { Checksum } from "../../io/checksum.js";
import { staysInside } from "./cache.js";

/** Hashes name blobs in the cache, so they may hold only hex digits. */
const hex = (digits: number) => z.string().regex(new RegExp(`^[\\da-f]{${digits}}$`));
const treeFile = z.object({
  size: z.int().nonnegative(),
  blob_id: hex(40),
  lfs_sha256: hex(64).optional(),
  lfs_size: z.int().optional(),
  xet_hash: z.string().optional(),
});
const savedTree = z.object({ format_version: z.literal(1), files: z.record(z.string(), treeFile) });

export type TreeFile = z.infer<typeof treeFile>;
export type Tree = Map<string, TreeFile>;

/** A file as the Hub lists it. Nothing in it is trusted. */
export interface ListedFile {
  path: string;
  size?: unknown;
  oid?: unknown;
  xetHash?: unknown;
  lfs?: { oid?: unknown; size?: unknown };
}

/** Returns undefined unless every file has a checksum. The Hub hides them from users without access to a gated repo. */
export function toTree(listed: ListedFile[]): Tree | undefined {
  const tree: Tree = new Map();
  for (const { path, size, oid, lfs, xetHash } of listed) {
    const large = lfs && { lfs_sha256: String(lfs.oid), lfs_size: lfs.size ?? size, xet_hash: xetHash ?? undefined };
    const { data } = treeFile.safeParse({ size: lfs?.size ?? size, blob_id: oid, ...large });
    if (!data) return undefined;
    if (staysInside(path)) tree.set(path, data);
  }
  return tree;
}

export function checksumOfFile({ lfs_sha256, blob_id }: TreeFile): Checksum {
  return lfs_sha256 ? { algorithm: "sha256", hex: lfs_sha256 } : { algorithm: "git-blob", hex: blob_id };
}

export function formatTree(tree: Tree): string {
  return JSON.stringify({ format_version: 1, files: Object.fromEntries(tree) });
}

/** Undefined for a file that is damaged or of a later format. */
export function parseTree(text: string): Tree | undefined {
  try {
    return new Map(Object.entries(savedTree.parse(JSON.parse(text)).files).filter(([path]) => staysInside(path)));
  } catch {
    return undefined;
  }
}
