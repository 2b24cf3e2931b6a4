import { quote } from "../../core/index.js";
import { Config } from "../../io/config.js";
import { member, membersOf, PyObject } from "../../io/pickle/python.js";
import { invalid } from "../../io/problems.js";
import { MODEL_LIMITS } from "./refusals.js";

const MISSING = "???";
const INTERPOLATION = /^\$\{(\.*)([\w.]{1,256})\}$/;

/**
 * A pickled config in any mix of the forms that fairseq has used: dicts, Namespaces and omegaconf nodes.
 * Only what is asked for is resolved, so cycles, and interpolations in fields that we never read, do no harm.
 */
export class ConfigTree {
  constructor(
    readonly path: string,
    private readonly root: unknown,
  ) {}

  get(...keys: string[]): unknown {
    return this.#resolve(keys, { left: MODEL_LIMITS.interpolations });
  }

  /** As `get`, with the items of a list unwrapped too. */
  value(...keys: string[]): unknown {
    const value = this.get(...keys);
    return Array.isArray(value) ? value.map(unwrap) : value;
  }

  isSection(...keys: string[]): boolean {
    return membersOf(this.get(...keys)) !== undefined;
  }

  section(...keys: string[]): Config {
    return new Config(this.path, (field) => this.get(...keys, field));
  }

  #resolve(keys: string[], interpolations: { left: number }): unknown {
    let value = unwrap(this.root);
    for (const [depth, key] of keys.entries()) {
      value = unwrap(member(value, key));
      if (typeof value !== "string" || !value.includes("${")) continue;
      const [, dots = "", target] = INTERPOLATION.exec(value) ?? [];
      // One dot is the section that holds the field, and each further dot goes up by one.
      const base = dots ? keys.slice(0, Math.max(0, depth + 1 - dots.length)) : [];
      const canFollow = target !== undefined && interpolations.left-- > 0;
      const resolved = canFollow ? this.#resolve([...base, ...target.split(".")], interpolations) : undefined;
      if (resolved === undefined) {
        const cause = `sets ${keys.join(".")} to ${quote(value)}, which cannot be resolved from its config`;
        throw invalid(this.path, cause, "Put the value itself there and save the checkpoint again");
      }
      value = resolved;
    }
    return value;
  }
}

function unwrap(node: unknown): unknown {
  const isOmegaconf = node instanceof PyObject && node.type.startsWith("omegaconf.");
  const value = isOmegaconf ? (member(node, "_content") ?? member(node, "_val") ?? null) : node;
  if (value === MISSING) return undefined;
  // An enum, such as extractor_mode, is pickled as a call of its class on the value, or as getattr(class, name).
  const isEnum = value instanceof PyObject && !membersOf(value) && typeof value.args.at(-1) === "string";
  return isEnum ? value.args.at(-1) : value;
}
