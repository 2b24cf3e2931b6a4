import { inflate } from "./inflate.js";
import { NPY_MAGIC, readNpy, readNpzArrays } from "./npy-reader.js";
import { looksLikeOnnx, type OnnxGraph, readOnnx } from "./onnx.js";
import { loadJoblib, type PickledArrays } from "./pickle/joblib.js";
import { damaged, invalid, unsupported } from "./problems.js";
import { Pt2Archive } from "./pt2/archive.js";
import { readSafetensors } from "./safetensors.js";
import { ByteSource } from "./source.js";
import type { StoredTensor, Weights } from "./tensor.js";
import { LEGACY_MAGIC, loadTorchLegacy } from "./torch/legacy.js";
import { TorchZip } from "./torch/zip.js";
import { ZipArchive } from "./zip-reader.js";

/** A file of tensors with its container opened, before anything is known of what they are for. */
export type Container =
  | { kind: "torch"; root: unknown }
  | { kind: "torchscript"; archive: TorchZip }
  | { kind: "pt2"; archive: Pt2Archive }
  | { kind: "safetensors"; weights: Weights }
  | { kind: "onnx"; graph: OnnxGraph }
  | { kind: "pickle"; pickled: PickledArrays }
  | { kind: "npz"; read(names: string[]): Promise<Weights> }
  | { kind: "npy"; array: StoredTensor };

const HEAD_BYTES = 512;
const PICKLE_START = "\x80";
const GZIP_START = "\x1f\x8b";
const OTHER_COMPRESSORS = Object.entries({
  bzip2: "BZh",
  xz: "\xfd7zXZ",
  lzma: "]\0\0",
  lz4: "\x04\x22\x4d\x18",
  zstd: "\x28\xb5\x2f\xfd",
  "joblib's format before 0.10": "ZF0x",
});

/** Opens a file by what it holds. Names mislead: released k-means files end in .bin, .pt or nothing. */
export async function openContainer(path: string): Promise<Container> {
  const file = await ByteSource.ofFile(path);
  const bytes = await file.head(HEAD_BYTES);
  const head = bytes.toString("latin1");

  if (head.startsWith("PK\x03\x04")) {
    const zip = await ZipArchive.read(file);
    const names = [...zip.members.keys()];
    if (names.length > 0 && names.every((name) => name.endsWith(".npy")))
      return { kind: "npz", read: (wanted) => readNpzArrays(zip, wanted) };
    const exported = Pt2Archive.within(zip);
    if (exported) return { kind: "pt2", archive: exported };
    const archive = TorchZip.of(zip);
    return archive.isTorchScript ? { kind: "torchscript", archive } : { kind: "torch", root: await archive.load() };
  }
  // Check safetensors before the short signatures below: it starts with a length, which can look like any of them.
  if (head.startsWith("\0\0\0\0{", 4)) return { kind: "safetensors", weights: await readSafetensors(file) };
  if (head.startsWith(NPY_MAGIC)) return { kind: "npy", array: await readNpy(file) };
  if (looksLikeOnnx(bytes)) return { kind: "onnx", graph: await readOnnx(file) };
  if (head.startsWith(PICKLE_START)) {
    const isLegacy = bytes.subarray(0, 32).includes(LEGACY_MAGIC);
    if (isLegacy) return { kind: "torch", root: await loadTorchLegacy(file) };
    return { kind: "pickle", pickled: await loadJoblib(file) };
  }
  if (head.startsWith(GZIP_START) || isZlib(bytes))
    return { kind: "pickle", pickled: await loadCompressedJoblib(file) };

  const [compressor] = OTHER_COMPRESSORS.find(([, start]) => head.startsWith(start)) ?? [];
  if (compressor) {
    const cure = "Unpack it, or save it again with zlib, gzip or neither";
    throw unsupported(path, `data compressed with ${compressor}`, cure);
  }
  await refuseFailedDownload(file);
  const known = "PyTorch, TorchScript, .pt2, safetensors, ONNX, joblib, pickle of protocol 2 or later, .npy";
  throw invalid(path, `is in none of the formats that speechtok reads (${known})`, "Check that it is the right file");
}

/** Throws if a file is what a failed download often leaves: an empty file, a git-lfs pointer or a web page. */
export async function refuseFailedDownload(file: ByteSource): Promise<void> {
  if (file.size === 0) throw damaged(file.path, "it is empty");
  const text = (await file.head(HEAD_BYTES)).toString("utf8").trimStart();
  if (text.startsWith("version https://git-lfs")) {
    const cure = "Run `git lfs pull` in its repository";
    throw invalid(file.path, "is a git-lfs pointer, not the file that it stands for", cure);
  }
  if (/^<(!doctype html|html|head|\?xml)/i.test(text)) {
    const cure = "Google Drive and others send a confirmation or error page to scripts: download the file in a browser";
    throw invalid(file.path, "is a web page (HTML or XML), not the file that it offers", cure);
  }
}

function isZlib(head: Buffer): boolean {
  return head.length >= 2 && head[0] === 0x78 && head.readUInt16BE() % 31 === 0;
}

async function loadCompressedJoblib(file: ByteSource): Promise<PickledArrays> {
  const contents = await inflate(file, "zlibOrGzip");
  const head = await contents.head(32);
  if (head.toString("latin1", 0, 1) !== PICKLE_START || head.includes(LEGACY_MAGIC)) {
    throw invalid(file.path, "is compressed, and is not a joblib file", "Unpack it and name the file inside");
  }
  return loadJoblib(contents);
}
