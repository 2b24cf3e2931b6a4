// The Mersenne Twister (MT19937) of Matsumoto and Nishimura, seeded and scaled as CPython's `random` module does it.

const WORDS = 624;
const MIDDLE = 397;

/** Gives the values of Python's `random.Random(seed).random()`, one a call. */
export function pythonRandom(seed: bigint): () => number {
  const state = seededState(wordsOf(seed < 0n ? -seed : seed));
  const at = (index: number) => state[index % WORDS] ?? 0;
  let position = 0;

  const nextWord = () => {
    const joined = (at(position) & 0x80000000) | (at(position + 1) & 0x7fffffff);
    let word = at(position + MIDDLE) ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    state[position] = word;
    position = (position + 1) % WORDS;
    word ^= word >>> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return word ^ (word >>> 18);
  };
  return () => ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;
}

/** Splits a number into 32-bit words, the lowest first. */
function wordsOf(value: bigint): number[] {
  const words = [Number(value & 0xffffffffn)];
  for (let rest = value >> 32n; rest > 0n; rest >>= 32n) words.push(Number(rest & 0xffffffffn));
  return words;
}

function seededState(key: number[]): Uint32Array {
  const state = new Uint32Array(WORDS);
  const spread = (index: number, factor: number) => {
    const previous = state[index - 1] ?? 0;
    return Math.imul(previous ^ (previous >>> 30), factor);
  };
  state[0] = 19650218;
  for (let index = 1; index < WORDS; index++) state[index] = spread(index, 1812433253) + index;

  let index = 1;
  const stir = (factor: number, addend: number) => {
    state[index] = ((state[index] ?? 0) ^ spread(index, factor)) + addend;
    if (++index < WORDS) return;
    state.copyWithin(0, WORDS - 1);
    index = 1;
  };
  for (let step = 0; step < Math.max(WORDS, key.length); step++) {
    stir(1664525, (key[step % key.length] ?? 0) + (step % key.length));
  }
  for (let step = 1; step < WORDS; step++) stir(1566083941, -index);
  state[0] = 0x80000000;
  return state;
}
