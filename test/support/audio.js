import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { readAudio } from "../../dist/index.js";
import { fixtures, golden } from "./files.js";

export const fixturePath = (name) => fixtures("audio", name);
export const fixture = (name) => readFileSync(fixturePath(name));

/** The utterance that every fixture was made from. */
export const speechFlac = () => readFileSync(golden("audio/4970-29095-0013.flac"));
export const SPEECH_SAMPLES = 31680;

/** The samples of the `short.*` fixtures, read without the decoder. */
export function shortSamples() {
  const integers = new Int16Array(new Uint8Array(fixture("short.wav").subarray(44)).buffer);
  return Float32Array.from(integers, (integer) => integer / 32768);
}

export const samplesOf = async (audio, sampleRate = 16000) => (await readAudio(audio, { sampleRate })).samples;

export function edited(bytes, edit) {
  const copy = Buffer.from(bytes);
  edit(copy);
  return copy;
}

export const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

export const refused = (audio, code, message = /./) =>
  assert.rejects(readAudio(audio), { name: "SpeechError", code, message });

/** An ID3v2.3 tag around `body`. */
export function id3v2(body) {
  const size = [21, 14, 7, 0].map((shift) => (body.length >> shift) & 0x7f);
  return joined("ID3\x03\0\0", size, body);
}

export const id3v1 = () => Buffer.from("TAGA title".padEnd(128, "\0"));

/** Near 1 where `decoded` is a lossy copy of `original`, sample for sample. */
export function correlation(decoded, original) {
  const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
  assert.equal(decoded.length, original.length);
  return dot(decoded, original) / Math.sqrt(dot(decoded, decoded) * dot(original, original));
}
