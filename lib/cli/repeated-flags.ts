import type { Command } from "commander";
import { printable } from "../core/wording.js";

/** These decide the tokens, so a value that is silently overruled gives a result that looks right and is not. */
const MODEL_FLAGS = new Set(
  "model encoder layer whisperRoot stats quantizer quantizerConfig codec codebooks maxChunk chunkOverlap precision bpe".split(
    " ",
  ),
);

/** Makes a command, and those under it, warn of a model flag that is given more than once. */
export function warnOfRepeatedFlags(command: Command): void {
  const latest = new Map<string, string>();
  for (const option of command.options.filter((each) => MODEL_FLAGS.has(each.attributeName()))) {
    command.on(`option:${option.name()}`, (value: string) => {
      const earlier = latest.get(option.attributeName());
      latest.set(option.attributeName(), value);
      if (earlier === undefined) return;
      console.error(
        printable(`Warning: ${option.long} is given twice, as ${earlier} and then ${value}. The last is used.`),
      );
    });
  }
  for (const inner of command.commands) warnOfRepeatedFlags(inner);
}
