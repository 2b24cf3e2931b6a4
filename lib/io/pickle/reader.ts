import { LIMITS } from "../limits.js";
import { damaged, overLimit, unsupported } from "../problems.js";
import type { Cursor } from "./cursor.js";
import { PyName, PyObject } from "./python.js";

/** The opcodes that protocols 2 to 5 write, under the names that Python's pickletools gives them. */
enum Op {
  MARK = 0x28,
  EMPTY_TUPLE = 0x29,
  STOP = 0x2e,
  POP = 0x30,
  POP_MARK = 0x31,
  BINBYTES = 0x42,
  SHORT_BINBYTES = 0x43,
  BINFLOAT = 0x47,
  INT = 0x49,
  BININT = 0x4a,
  BININT1 = 0x4b,
  BININT2 = 0x4d,
  NONE = 0x4e,
  BINPERSID = 0x51,
  REDUCE = 0x52,
  BINSTRING = 0x54,
  SHORT_BINSTRING = 0x55,
  BINUNICODE = 0x58,
  EMPTY_LIST = 0x5d,
  APPEND = 0x61,
  BUILD = 0x62,
  GLOBAL = 0x63,
  APPENDS = 0x65,
  BINGET = 0x68,
  LONG_BINGET = 0x6a,
  OBJ = 0x6f,
  BINPUT = 0x71,
  LONG_BINPUT = 0x72,
  SETITEM = 0x73,
  TUPLE = 0x74,
  SETITEMS = 0x75,
  EMPTY_DICT = 0x7d,
  PROTO = 0x80,
  NEWOBJ = 0x81,
  TUPLE1 = 0x85,
  TUPLE2 = 0x86,
  TUPLE3 = 0x87,
  NEWTRUE = 0x88,
  NEWFALSE = 0x89,
  LONG1 = 0x8a,
  LONG4 = 0x8b,
  SHORT_BINUNICODE = 0x8c,
  BINUNICODE8 = 0x8d,
  BINBYTES8 = 0x8e,
  EMPTY_SET = 0x8f,
  ADDITEMS = 0x90,
  FROZENSET = 0x91,
  NEWOBJ_EX = 0x92,
  STACK_GLOBAL = 0x93,
  MEMOIZE = 0x94,
  FRAME = 0x95,
  BYTEARRAY8 = 0x96,
  READONLY_BUFFER = 0x98,
}

const NEWEST_PROTOCOL = 5;
const DICT_CLASSES = new Set(["collections.OrderedDict", "collections.defaultdict"]);

/** Callbacks for formats that keep data outside the pickle itself. */
export interface PickleHooks {
  /** Gives the value that a persistent id stands for. */
  persistent?(id: unknown): unknown;
  /** Called once an object has its state. It may read on from the cursor. */
  built?(object: PyObject): Promise<void>;
}

/** Reads pickles as data, into the values of python.ts. Nothing is imported or called, and nothing recurses. */
export class Unpickler {
  #stack: unknown[] = [];
  /** The stacks that each open MARK has set aside. */
  #outerStacks: unknown[][] = [];
  #memo = new Map<number, unknown>();
  #opcodes = 0;
  #textBytes = 0;
  readonly #cursor: Cursor;
  readonly #hooks: PickleHooks;
  readonly #path: string;

  constructor(cursor: Cursor, hooks: PickleHooks = {}) {
    this.#cursor = cursor;
    this.#hooks = hooks;
    this.#path = cursor.source.path;
  }

  /** Reads the next pickle. A hook may call this for a pickle within the current one; all share the limits. */
  async load(): Promise<unknown> {
    const suspended = [this.#stack, this.#outerStacks, this.#memo] as const;
    [this.#stack, this.#outerStacks, this.#memo] = [[], [], new Map()];
    for (;;) {
      if (this.#cursor.isLow) await this.#cursor.refill();
      this.#spend(1);
      const opcode = this.#cursor.unsigned(1);
      if (opcode === Op.STOP) break;
      // Few opcodes have to wait, and awaiting the others would triple the time.
      const pending = this.#step(opcode);
      if (pending instanceof Promise) await pending;
    }
    const value = this.#pop();
    [this.#stack, this.#outerStacks, this.#memo] = suspended;
    return value;
  }

  #step(opcode: Op): unknown {
    const cursor = this.#cursor;
    switch (opcode) {
      case Op.PROTO:
        return this.#checkProtocol(cursor.unsigned(1));
      case Op.FRAME:
        return cursor.unsigned(8);
      case Op.READONLY_BUFFER:
        return this.#top();
      case Op.MARK:
        return this.#openMark();
      case Op.POP:
        return this.#stack.length > 0 ? this.#pop() : this.#closeMark();
      case Op.POP_MARK:
        return this.#closeMark();

      case Op.NONE:
        return this.#push(null);
      case Op.NEWTRUE:
      case Op.NEWFALSE:
        return this.#push(opcode === Op.NEWTRUE);
      case Op.INT:
        return this.#push(Number(this.#line()));
      case Op.BININT:
        return this.#push(cursor.int32());
      case Op.BININT1:
        return this.#push(cursor.unsigned(1));
      case Op.BININT2:
        return this.#push(cursor.unsigned(2));
      case Op.LONG1:
        return this.#pushLong(cursor.unsigned(1));
      case Op.LONG4:
        return this.#pushLong(cursor.unsigned(4));
      case Op.BINFLOAT:
        return this.#push(cursor.bigEndianDouble());

      case Op.SHORT_BINUNICODE:
        return this.#pushText(cursor.unsigned(1), "utf8");
      case Op.BINUNICODE:
        return this.#pushText(cursor.unsigned(4), "utf8");
      case Op.BINUNICODE8:
        return this.#pushText(cursor.unsigned(8), "utf8");
      case Op.SHORT_BINSTRING:
        return this.#pushText(cursor.unsigned(1), "latin1");
      case Op.BINSTRING:
        return this.#pushText(cursor.unsigned(4), "latin1");
      case Op.SHORT_BINBYTES:
        return this.#push(cursor.skip(cursor.unsigned(1), "a byte string"));
      case Op.BINBYTES:
        return this.#push(cursor.skip(cursor.unsigned(4), "a byte string"));
      case Op.BINBYTES8:
      case Op.BYTEARRAY8:
        return this.#push(cursor.skip(cursor.unsigned(8), "a byte string"));

      case Op.EMPTY_TUPLE:
      case Op.EMPTY_LIST:
      case Op.EMPTY_SET:
        return this.#push([]);
      case Op.TUPLE1:
      case Op.TUPLE2:
      case Op.TUPLE3:
        return this.#push(this.#popMany(opcode - Op.TUPLE1 + 1));
      case Op.TUPLE:
      case Op.FROZENSET:
        return this.#push(this.#closeMark());
      case Op.APPEND:
        return this.#append(this.#popMany(1));
      case Op.APPENDS:
      case Op.ADDITEMS:
        return this.#append(this.#closeMark());
      case Op.EMPTY_DICT:
        return this.#push(new Map());
      case Op.SETITEM:
        return this.#setItems(this.#popMany(2));
      case Op.SETITEMS:
        return this.#setItems(this.#closeMark());

      case Op.BINPUT:
        return this.#remember(cursor.unsigned(1));
      case Op.LONG_BINPUT:
        return this.#remember(cursor.unsigned(4));
      case Op.MEMOIZE:
        return this.#remember(this.#memo.size);
      case Op.BINGET:
        return this.#recall(cursor.unsigned(1));
      case Op.LONG_BINGET:
        return this.#recall(cursor.unsigned(4));

      case Op.GLOBAL:
        return this.#pushName([this.#line(), this.#line()]);
      case Op.STACK_GLOBAL:
        return this.#pushName(this.#popMany(2));
      case Op.REDUCE:
      case Op.NEWOBJ:
        return this.#pushCall(this.#popMany(2));
      case Op.NEWOBJ_EX:
        return this.#pushCall(this.#popMany(3));
      case Op.OBJ: {
        const [callee, ...args] = this.#closeMark();
        return this.#pushCall([callee, args]);
      }
      case Op.BUILD:
        return this.#build(this.#pop());
      case Op.BINPERSID:
        if (!this.#hooks.persistent) throw this.#malformed("refers to data outside itself");
        return this.#push(this.#hooks.persistent(this.#pop()));
      default:
        throw this.#malformed(`has the unknown opcode 0x${(opcode as number).toString(16)}`);
    }
  }

  #malformed(cause: string): Error {
    return damaged(this.#path, `its pickle ${cause}, near byte ${this.#cursor.position}`);
  }

  #checkProtocol(protocol: number): void {
    if (protocol <= NEWEST_PROTOCOL) return;
    throw unsupported(this.#path, `a pickle of protocol ${protocol}`, "Save it again with protocol 5 or lower");
  }

  #spend(opcodes: number): void {
    this.#opcodes += opcodes;
    if (this.#opcodes > LIMITS.pickleOpcodes) throw overLimit(this.#path, "pickle opcodes", LIMITS.pickleOpcodes);
  }

  #spendText(length: number): void {
    this.#textBytes += length;
    if (this.#textBytes <= LIMITS.pickleTextBytes) return;
    throw overLimit(this.#path, "bytes of pickled text", LIMITS.pickleTextBytes);
  }

  #line(): string {
    const line = this.#cursor.line();
    this.#spendText(line.length);
    return line;
  }

  #push(value: unknown): void {
    this.#stack.push(value);
  }

  #top(): unknown {
    if (this.#stack.length === 0) throw this.#malformed("lacks a value");
    return this.#stack.at(-1);
  }

  #pop(): unknown {
    return this.#popMany(1)[0];
  }

  #popMany(count: number): unknown[] {
    if (this.#stack.length < count) throw this.#malformed("lacks a value");
    return this.#stack.splice(-count);
  }

  #openMark(): void {
    if (this.#outerStacks.push(this.#stack) > LIMITS.pickleNesting) {
      throw overLimit(this.#path, "levels of pickle nesting", LIMITS.pickleNesting);
    }
    this.#stack = [];
  }

  #closeMark(): unknown[] {
    const [items, outer] = [this.#stack, this.#outerStacks.pop()];
    if (!outer) throw this.#malformed("closes a group that it never opened");
    this.#stack = outer;
    return items;
  }

  async #pushText(length: number, encoding: BufferEncoding): Promise<void> {
    this.#spendText(length);
    this.#push((await this.#cursor.bytes(length)).toString(encoding));
  }

  async #pushLong(length: number): Promise<void> {
    if (length > LIMITS.pickleIntegerBytes)
      throw overLimit(this.#path, "bytes for an integer", LIMITS.pickleIntegerBytes);
    this.#spendText(length);
    const bigEndian = Buffer.from(await this.#cursor.bytes(length)).reverse();
    const value = BigInt.asIntN(8 * length, BigInt(`0x0${bigEndian.toString("hex")}`));
    this.#push(Number.isSafeInteger(Number(value)) ? Number(value) : value);
  }

  #append(items: unknown[]): void {
    const target = this.#top();
    // The items of a list's subclass are dropped: no checkpoint keeps anything that we need in one.
    if (target instanceof PyObject) return;
    if (!Array.isArray(target)) throw this.#malformed("appends to something that is not a list");
    for (const item of items) target.push(item);
  }

  #setItems(items: unknown[]): void {
    const target = this.#top();
    if (target instanceof PyObject) target.entries ??= new Map();
    const entries = target instanceof PyObject ? target.entries : target;
    if (!(entries instanceof Map) || items.length % 2 !== 0) throw this.#malformed("has a malformed dict");
    for (let at = 0; at < items.length; at += 2) entries.set(items[at], items[at + 1]);
  }

  #remember(key: number): void {
    if (this.#memo.set(key, this.#top()).size > LIMITS.pickleMemoEntries) {
      throw overLimit(this.#path, "pickle memo entries", LIMITS.pickleMemoEntries);
    }
  }

  #recall(key: number): void {
    if (!this.#memo.has(key)) throw this.#malformed("refers to a value that it never stored");
    this.#push(this.#memo.get(key));
  }

  #pushName([module, name]: unknown[]): void {
    if (typeof module !== "string" || typeof name !== "string") throw this.#malformed("has a malformed class name");
    this.#spendText(module.length + name.length);
    this.#push(new PyName(`${module}.${name}`));
  }

  #pushCall([callee, args]: unknown[]): void {
    if (!Array.isArray(args)) throw this.#malformed("has a call without arguments");
    const type = callee instanceof PyName ? callee.name : "unknown";
    this.#push(DICT_CLASSES.has(type) ? this.#dictOf(args[0]) : new PyObject(type, args));
  }

  /** Python 2 and TorchScript pass an OrderedDict's items as a list of pairs; Python 3 sets them afterwards. */
  #dictOf(pairs: unknown): Map<unknown, unknown> {
    if (!Array.isArray(pairs)) return new Map();
    this.#spend(pairs.length);
    return new Map(pairs.filter(Array.isArray).map(([key, value]) => [key, value]));
  }

  #build(state: unknown): Promise<void> | undefined {
    const target = this.#top();
    // A state dict carries module versions as its state, which say nothing about inference.
    if (target instanceof Map) return undefined;
    if (!(target instanceof PyObject)) throw this.#malformed("gives attributes to a plain value");
    target.state = state;
    return this.#hooks.built?.(target);
  }
}
