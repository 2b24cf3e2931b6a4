// Patterns such as shard-{000..099}.tar, which WebDataset and NeMo take for lists of files.

import { existsSync } from "node:fs";
import { expand } from "brace-expansion";
import { usageError } from "../core/index.js";

const MOST_FILES = 200_000;

/** A path that exists is never a pattern. @throws {@link SpeechError} `INVALID_ARGUMENT` past the limit. */
export function expandPattern(path: string): string[] {
  // NeMo spells the braces so, since Slurm and Hydra would take them.
  const pattern = path.replace(/_OP_(\d+\.\.\d+)_CL_/g, "{$1}");
  if (!/\{(\d+\.\.\d+|[^{}]*,[^{}]*)\}/.test(pattern) || existsSync(path)) return [path];
  const paths = expand(pattern, { max: MOST_FILES + 1, maxLength: (MOST_FILES + 1) * pattern.length });
  if (paths.length > MOST_FILES) throw usageError(`${path} names over ${MOST_FILES} files. Name their folder.`);
  return paths;
}
