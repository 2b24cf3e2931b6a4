import type { Command } from "commander";
import { MODEL_OPTIONS } from "../core/option-table.js";
import { printable } from "../core/wording.js";

/**
 * Makes a command, and those under it, warn of a model flag that is given more than once. Such a flag decides the
 * tokens, so a value that is silently overruled would give a result that looks right and is not.
 */
export function warnOfRepeatedFlags(command: Command): void {
  const latest = new Map<string, string>();
  for (const option of command.options.filter((each) => each.required && each.attributeName() in MODEL_OPTIONS)) {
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
