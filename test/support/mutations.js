// Changes to a file that get past its outer layers. Flipping bytes alone mostly tests the checksums.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are OmegaConf's interpolations.

import { readFileSync } from "node:fs";
import { deflateSync, inflateSync } from "node:zlib";
import fc from "fast-check";
import { membersOf, zipOf } from "./checkpoints.js";

const number = fc.noBias(fc.nat(2 ** 30));

/** A few changes. Each layer reads the three numbers in its own way. */
export const changes = fc.array(fc.record({ how: number, where: number, what: number }), {
  minLength: 1,
  maxLength: 3,
});

const pick = (items, choice) => items[choice % items.length];
const splice = (text, start, end, insert) => text.slice(0, start) + insert + text.slice(end);
const uint32 = (value) => Buffer.from(Uint32Array.of(value).buffer).toString("latin1");

const ODD_BYTES = ["\0", "\xff", "\0\0\0\0", "\xff\xff\xff\xff", "\xff\xff\xff\x7f", "\xff".repeat(8), "\0".repeat(8)];

const ODD_TEXT = [
  ...["0", "-1", "1", "3", "0.5", "1025", "16777216", "2147483648", "9007199254740993", "1e400", "NaN"],
  ...["null", "true", '""', '"__proto__"', '"constructor"', "[]", "{}", "[0]", "[[1]]", "[0, 4294967296]", "(0,)"],
  ...[
    "&a [*a]",
    "!!binary aa",
    "!!set {a}",
    "2001-01-01",
    '"${a}"',
    "<<",
    "\n",
    "\0",
    "[".repeat(30_000),
    "{".repeat(30) + "}".repeat(30),
    "&a {<<: *a}",
  ],
];

const ODD_PICKLES = [
  ...[0, 1, 3, 1025, 2 ** 24, 2 ** 31 - 1, 2 ** 32 - 1].map((value) => `J${uint32(value)}`),
  ...["", "__proto__", "constructor", "${a}", "${..}", "[(1,1,1)]*99999999"].map(
    (text) => `X${uint32(text.length)}${text}`,
  ),
  ...["N", "\x88", "]", "}", ")", "\x8f", "C\x01a", "K\0\x85", "]2a", "}2K\0\x86", "ca\nb\n", "ca\nb\n)R"],
  ...["G\x7f\xf8\0\0\0\0\0\0", "G\x7f\xf0\0\0\0\0\0\0", `\x8a\x09${"\x7f".repeat(9)}`, "h\x01", "h\x05"],
];

/** Files are handled as text with one character for each byte. */
function bytes(file, { how, where, what }) {
  // The structure is at the two ends; between them lie numbers.
  const reach = 1 + (where % Math.max(1, Math.min(file.length, pick([150, 2000, 12_000], how >> 8))));
  const at = how & 128 ? reach - 1 : Math.max(0, file.length - reach);
  const [odd, span] = [pick(ODD_BYTES, what), 1 + (what % 40)];
  return pick(
    [
      () => splice(file, at, at + 1, String.fromCharCode(what % 256)),
      () => splice(file, at, at + 1, String.fromCharCode(file.charCodeAt(at) ^ (1 << (what % 8)))),
      () => splice(file, at, at + odd.length, odd),
      () => splice(file, at, at + odd.length, odd),
      () => splice(file, at, at + span, ""),
      () => splice(file, at, at, file.slice(at, at + span).repeat(pick([1, 2, 500], what >> 8))),
      () => file.slice(0, at),
    ],
    how >> 12,
  )();
}

/** Replaces one of the values with an odd one, with another of the same file, or with nothing. */
function swap(file, values, odd, change) {
  if (values.length === 0 || change.how % 5 === 0) return bytes(file, change);
  const [start, end] = pick(values, change.where);
  const other = file.slice(...pick(values, change.what));
  return splice(file, start, end, pick([pick(odd, change.what), pick(odd, change.what), other, ""], change.how >> 4));
}

/** JSON, YAML, or numbers in lines. */
function text(file, change) {
  const words = file.matchAll(
    change.how & 8 ? /"[^"\n]*"|'[^'\n]*'|[\w.-]+/g : /\[[^[\]]*\]|\b\d+\b|true|false|null/gi,
  );
  const values = Array.from(words, ({ index, 0: word }) => [index, index + word.length]);
  return swap(file, values, ODD_TEXT, change);
}

const ARGUMENT_BYTES = { K: 1, M: 2, J: 4, G: 8, h: 1, j: 4, q: 1, r: 4, "\x80": 1, "\x95": 8 };
const LENGTH_BYTES = { X: 4, B: 4, C: 1, U: 1, "\x8a": 1, "\x8c": 1 };
const PUSHES_VALUE = "KMJGhjXBCUNc)]}\x88\x89\x8a\x8c";

function pickle(file, change) {
  const values = [];
  for (let at = 0; at < file.length; ) {
    const [start, opcode] = [at, file[at++]];
    const length = Buffer.from(file.slice(at, at + (LENGTH_BYTES[opcode] ?? 0)).padEnd(4, "\0"), "latin1");
    if (opcode === "c") at = file.indexOf("\n", file.indexOf("\n", at) + 1) + 1 || file.length;
    else at += (ARGUMENT_BYTES[opcode] ?? LENGTH_BYTES[opcode] ?? 0) + length.readUInt32LE();
    at = Math.max(at, start + 1);
    if (PUSHES_VALUE.includes(opcode)) values.push([start, at]);
    // torch's older format is five pickles, and then the weights.
    if (opcode === "." && file[at] !== "\x80") break;
  }
  return swap(file, values, ODD_PICKLES, change);
}

/** Text that is led by its length, which is kept true. */
const header = (lengthAt, lengthBytes, textAt) => (file, change) => {
  if (change.how % 7 === 0 || file.length < textAt) return bytes(file, change);
  const end = textAt + Buffer.from(file.slice(lengthAt, textAt), "latin1").readUIntLE(0, lengthBytes);
  const changed = text(file.slice(textAt, end), change);
  const length = uint32(changed.length).slice(0, lengthBytes);
  return splice(splice(file, textAt, end, changed), lengthAt, lengthAt + lengthBytes, length);
};

const safetensors = header(0, 4, 8);
const npy = header(8, 2, 10);

/** Resolves to a function from changes to the bytes of the changed file. */
export async function mutator(path) {
  const original = readFileSync(path, "latin1");
  const apply = (file, layer, list) => Buffer.from(list.reduce(layer, file), "latin1");
  const asWhole = (layer) => (list) => apply(original, layer, list);
  const either = (inside) => (list) => (list[0].how % 3 === 0 ? asWhole(bytes) : inside)(list);

  if (original.startsWith("x")) {
    const inflated = inflateSync(readFileSync(path)).toString("latin1");
    return either((list) => deflateSync(apply(inflated, pickle, list)));
  }
  if (!original.startsWith("PK")) return asWhole(layerOf(original));

  const members = await membersOf(path);
  const parsed = Object.keys(members).filter((name) => /(data\.pkl|\.json|\.npy)$/.test(name));
  return either((list) => {
    const name = pick(parsed, list[0].what >> 4);
    const member = members[name].toString("latin1");
    return zipOf({ ...members, [name]: apply(member, layerOf(member), list) });
  });
}

function layerOf(file) {
  if (file.startsWith("\x93NUMPY")) return npy;
  if (file.startsWith("\0\0\0\0{", 4)) return safetensors;
  return file.startsWith("\x80") ? pickle : text;
}
