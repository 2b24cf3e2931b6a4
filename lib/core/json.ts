export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined where the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Replaces the unquoted NaN and Infinity that Python writes, which JSON.parse refuses. */
export function replaceNonFinite(json: string, replacement: (word: string) => string): string {
  if (!/NaN|Infinity/.test(json)) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|(NaN|-?Infinity)/g, (token, bare) =>
    bare ? replacement(bare) : token,
  );
}

/** Whether a stored file's content states a later version of its format. */
export function isNewerThan(version: number, content: unknown): boolean {
  return isJsonObject(content) && Number.isFinite(content.version) && Number(content.version) > version;
}
