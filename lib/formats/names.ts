import { extname } from "node:path";

export const SPLIT = "{split}";
export const SHARD = "{shard}";
export const PART = "{part}";

/** Fills in the placeholders of --out. */
export function fillName(template: string, split: string, shard: number | undefined, part = 0): string {
  const numbered = template.replaceAll(SHARD, String(shard)).replaceAll(PART, partName(part));
  return numbered.replaceAll(SPLIT, () => asFileName(split));
}

export const partName = (part: number): string => String(part).padStart(6, "0");

/** Escapes, as in a URL, whatever could lead to another folder. Different names stay different. */
export function asFileName(name: string): string {
  const escaped = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return name.replace(/^\.|[%/\\\p{Cc}]/gu, escaped) || "%";
}

/** Escapes the `unfit` characters of an id as in a URL. A % is escaped only where it could be taken for an escape. */
export function escapedId(id: string, unfit: RegExp): string {
  const escaped = (character: string) => Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&");
  return id.replace(/%(?=[\da-f]{2})/gi, "%25").replace(unfit, escaped);
}

export function unescapedId(name: string): string {
  return name.replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll("%", ""), "hex").toString());
}

/** The recipe of a format whose rows have their own ids. It shares its name with no other result's. */
export function recipePathBeside(path: string): string {
  return `${path}.recipe.json`;
}

/** In a format that has no room for them, the run lengths of x.km are in x.runs.km. */
export function runsPathOf(path: string): string {
  return withExtension(path, `.runs${extname(path)}`);
}

export function withExtension(path: string, extension: string): string {
  return path.slice(0, path.length - extname(path).length) + extension;
}
