/**
 * What a pickle is read into. None is null, numbers are numbers (bigint past 2^53), lists, tuples and sets are arrays,
 * dicts are Maps (so that no key can reach a prototype), and bytes are a ByteSource. The rest is below.
 */

/** A class or function, by its dotted name. It is never looked up. */
export class PyName {
  constructor(readonly name: string) {}
}

/** A call that Python would have made, and what it would then have put into the result. */
export class PyObject {
  /** Usually the attributes, as a Map. */
  state: unknown;
  /** Present when the class is a kind of dict. */
  entries: Map<unknown, unknown> | undefined;

  constructor(
    /** The dotted name of the class or function. */
    readonly type: string,
    readonly args: readonly unknown[],
  ) {}
}

/** The items of a dict or the attributes of an object, such as an `argparse.Namespace`. */
export function membersOf(value: unknown): ReadonlyMap<unknown, unknown> | undefined {
  if (value instanceof Map) return value;
  if (value instanceof PyObject) return value.entries ?? (value.state instanceof Map ? value.state : undefined);
  return undefined;
}

export function member(value: unknown, key: string): unknown {
  return membersOf(value)?.get(key);
}
