// Writes the few kinds of Python value that a k-means model and a checkpoint are made of.

/** Opcodes that are written unchanged, mixed with values that are still to be encoded. */
class Raw {
  constructor(readonly pieces: readonly (Uint8Array | Pickled)[]) {}
}

/** An array is a list, and a record or a Map is a dict. A whole number is an int. */
export type Pickled =
  | null
  | boolean
  | number
  | string
  | Raw
  | readonly Pickled[]
  | ReadonlyMap<Pickled, Pickled>
  | { readonly [key: string]: Pickled };

const op = (code: string) => Buffer.from(code, "latin1");

export const tuple = (...items: Pickled[]): Pickled => new Raw([op("("), ...items, op("t")]);

export const global = (module: string, name: string): Pickled => new Raw([op(`c${module}\n${name}\n`)]);

export const call = (callable: Pickled, ...args: Pickled[]): Pickled => new Raw([callable, tuple(...args), op("R")]);

/** An object made without its constructor. */
export const instance = (type: Pickled): Pickled => new Raw([type, op(")\x81")]);

export const withState = (object: Pickled, state: Pickled): Pickled => new Raw([object, state, op("b")]);

export const persistent = (id: Pickled): Pickled => new Raw([id, op("Q")]);

/** Needs protocol 3. */
export const bytes = (data: Uint8Array): Pickled => new Raw([sized("B", data.length), data]);

export const float = (value: number): Pickled => {
  const encoded = Buffer.alloc(9, "G");
  encoded.writeDoubleBE(value, 1);
  return new Raw([encoded]);
};

export function pickle(value: Pickled, protocol: 2 | 3): Buffer {
  return Buffer.concat([Buffer.of(0x80, protocol), ...encode(value), op(".")]);
}

function* encode(value: Pickled | Uint8Array): Generator<Uint8Array> {
  if (value instanceof Uint8Array) yield value;
  else if (value instanceof Raw) for (const piece of value.pieces) yield* encode(piece);
  else if (value === null) yield op("N");
  else if (typeof value === "boolean") yield op(value ? "\x88" : "\x89");
  else if (typeof value === "number") yield* value === (value | 0) ? [sized("J", value)] : encode(float(value));
  else if (typeof value === "string") yield* [sized("X", Buffer.byteLength(value)), Buffer.from(value)];
  else if (Array.isArray(value)) yield* encode(new Raw([op("]("), ...value, op("e")]));
  else {
    const entries: Pickled[][] = value instanceof Map ? [...value] : Object.entries(value);
    yield* encode(new Raw([op("}("), ...entries.flat(), op("u")]));
  }
}

function sized(code: string, value: number): Buffer {
  const encoded = Buffer.alloc(5, code);
  encoded.writeInt32LE(value, 1);
  return encoded;
}
