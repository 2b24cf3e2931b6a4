/** Such as "1 utterance" and "2 utterances". */
export function counted(amount: number, noun: string, shown = String(amount)): string {
  return `${shown} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Replaces control characters, which ids and file names may hold and a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, "?");
}

/** Text from a file, made short and safe to print. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}...` : text);
}

/**
 * Quotes text as one word for a POSIX shell. The quotes are closed and reopened after each line break, because sbatch
 * refuses a script with CRLF and interprets lines that start with #.
 */
export function shellWord(text: string): string {
  if (/^[\w%+,./:=@-]+$/.test(text)) return text;
  return `'${text.replaceAll("'", "'\\''").replace(/[\r\n]/g, "$&''")}'`;
}

/** Names with commas between. Of a long list, only the ends are given. */
export function listed(names: readonly string[]): string {
  return names.length > 20 ? `${names[0]} and ${names.length - 1} more, up to ${names.at(-1)}` : names.join(", ");
}
