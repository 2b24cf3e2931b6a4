import { createInterface } from "node:readline";

/** Prints to stderr, because stdout may be redirected to a file of tokens. */
export function say(line: string): void {
  process.stderr.write(`${line}\n`);
}

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Asks a yes-or-no question. The end of input and Ctrl-C both mean no. */
export function confirm(question: string): Promise<boolean> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise((resolve) => {
    prompt.once("close", () => resolve(false));
    prompt.question(`${question} [Y/n] `, (answer) => {
      resolve(/^(y|yes|)$/i.test(answer.trim()));
      prompt.close();
    });
  });
}
