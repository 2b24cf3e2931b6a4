/** Samples at 16 kHz, as the API takes them. */
export const audioOf = (samples) => ({ samples, sampleRate: 16000 });

/**
 * Builds a WAV file.
 * @param samples - Interleaved, in [-1, 1]. Integer formats scale them by 2^(bits - 1), round and clip.
 * @param options - `float` writes 32-bit floats; `dataSize` and `riffSize` replace the true sizes in the header.
 */
export function wavBytes(samples, options = {}) {
  const { sampleRate = 16000, channels = 1, float = false, bits = float ? 32 : 16 } = options;
  const width = bits / 8;
  const size = samples.length * width;
  const bytes = Buffer.alloc(44 + size);
  bytes.write("RIFF");
  bytes.writeUInt32LE(options.riffSize ?? 36 + size, 4);
  bytes.write("WAVEfmt ", 8);
  bytes.writeUInt32LE(16, 16);
  bytes.writeUInt16LE(float ? 3 : 1, 20);
  bytes.writeUInt16LE(channels, 22);
  bytes.writeUInt32LE(sampleRate, 24);
  bytes.writeUInt32LE(sampleRate * channels * width, 28);
  bytes.writeUInt16LE(channels * width, 32);
  bytes.writeUInt16LE(bits, 34);
  bytes.write("data", 36);
  bytes.writeUInt32LE(options.dataSize ?? size, 40);

  const scale = 2 ** (bits - 1);
  for (let index = 0; index < samples.length; index++) {
    const at = 44 + index * width;
    const integer = Math.max(-scale, Math.min(scale - 1, Math.round(samples[index] * scale)));
    if (float) bytes.writeFloatLE(samples[index], at);
    else if (bits === 8) bytes.writeUInt8(integer + scale, at);
    else bytes.writeIntLE(integer, at, width);
  }
  return bytes;
}
