import { extname } from "node:path";

export const SPLIT = "{split}";
export const SHARD = "{shard}";

/** Fills in the placeholders of --out. */
export function fillName(template: string, split: string, shard: number | undefined): string {
  return template.replaceAll(SHARD, String(shard)).replaceAll(SPLIT, () => asFileName(split));
}

/** Escapes, as in a URL, whatever could lead to another folder. Different names stay different. */
export function asFileName(name: string): string {
  const escaped = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return name.replace(/^\.|[%/\\\p{Cc}]/gu, escaped) || "%";
}

/** In a format that goes by position, the run lengths of x.km are in x.runs.km. */
export function runsPathOf(path: string): string {
  return withExtension(path, `.runs${extname(path)}`);
}

export function withExtension(path: string, extension: string): string {
  return path.slice(0, path.length - extname(path).length) + extension;
}
