type Token = "*" | "**" | "**/" | ((character: string) => boolean);

/**
 * Matches paths as fsspec does for `datasets`: `*` and `?` stay within a name, `**` crosses folders, and `[a-c]` and
 * `[!a-c]` are sets. It avoids regular expressions, which could take years on a pattern with many stars.
 */
export function globMatcher(pattern: string): (path: string) => boolean {
  const [prefix = ""] = pattern.split(/[*?[]/, 1);
  const tokens = (pattern.slice(prefix.length).match(/\*{2,}\/|\*+|\[!?.[^\]]*\]|./gsu) ?? []).map(toToken);
  return (path) => {
    if (!path.startsWith(prefix)) return false;
    const characters = [...path.slice(prefix.length)];
    // reached[n] says whether the tokens so far can match the first n characters.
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
