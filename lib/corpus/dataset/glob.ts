type Token = "*" | "**" | "**/" | ((character: string) => boolean);

/**
 * Matches paths as fsspec does for `datasets`: `*` and `?` stay within a name, `**` crosses folders, and `[a-c]` and
 * `[!a-c]` are sets. Not by a regular expression, which a pattern with many stars would keep busy for years.
 */
export function globMatcher(pattern: string): (path: string) => boolean {
  const [prefix = ""] = pattern.split(/[*?[]/, 1);
  const tokens = (pattern.slice(prefix.length).match(/\*{2,}\/|\*+|\[!?.[^\]]*\]|./gsu) ?? []).map(toToken);
  return (path) => {
    if (!path.startsWith(prefix)) return false;
    const characters = [...path.slice(prefix.length)];
    // Whether the tokens so far can match the first so many characters.
    let reached = [true, ...characters.map(() => false)];
    for (const token of tokens) reached = advance(reached, token, characters);
    return reached.at(-1) === true;
  };
}

function advance(reached: boolean[], token: Token, characters: string[]): boolean[] {
  let open = false;
  return reached.map((here, count) => {
    const last = characters[count - 1];
    if (typeof token === "function") return last !== undefined && reached[count - 1] === true && token(last);
    open = here || (open && (token !== "*" || last !== "/"));
    return token === "**/" ? here || (open && last === "/") : open;
  });
}

function toToken(text: string): Token {
  if (text.startsWith("*")) return text === "*" ? "*" : text.endsWith("/") ? "**/" : "**";
  if (text === "?") return (character) => character !== "/";
  if (!text.startsWith("[") || text === "[") return (character) => character === text;
  const negated = text[1] === "!";
  const ranges = [...text.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return (character) => negated !== ranges.some(([, low = "", high = low]) => character >= low && character <= high);
}
