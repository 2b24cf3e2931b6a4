import { basename, dirname, join, resolve } from "node:path";
import { SpeechError } from "../core/errors.js";
import { quote } from "../core/wording.js";
import type { EncoderSpec, Layer, ModelSpec } from "../engine/spec.js";
import { type Container, openContainer } from "../io/container.js";
import { invalid, swapped, unsupported, unsupportedEncoder } from "../io/problems.js";
import { ByteSource, statIfPresent } from "../io/source.js";
import type { TensorRef } from "../io/tensor.js";
import { HuggingFaceModel, prefixesOf } from "./common/huggingface.js";
import { bareWeights, readShardsIncluding } from "./common/huggingface-folder.js";
import { pickledNotes, trailingNotes } from "./common/notes.js";
import { isAudiocraft } from "./encodec/audiocraft.js";
import { isKMeans, kmeansSpec, pickledCentres } from "./kmeans.js";
import { repcodecSpec, repcodecWeights } from "./repcodec/index.js";
import { semanticCodecSpec, semanticCodecWeights } from "./semantic-codec.js";
import { torchScriptEncoderSpec, torchScriptQuantizerSpec } from "./torchscript.js";
import { W2V_BERT_FIRST_KEY, w2vBertSpec } from "./w2v-bert.js";
import { fairseqConfigOf, readFairseq } from "./wav2vec2/fairseq.js";
import { readWav2vec2Folder, WAV2VEC2_FIRST_KEY } from "./wav2vec2/huggingface.js";
import { wav2vec2Spec } from "./wav2vec2/network.js";
import { huggingFaceWhisperSpec, isOpenAiWhisper, openAiWhisperSpec, WHISPER_FIRST_KEY } from "./whisper/index.js";

const ENCODER_KEYS = [WAV2VEC2_FIRST_KEY, W2V_BERT_FIRST_KEY, `encoder.${WHISPER_FIRST_KEY}`];

/**
 * Describes an encoder up to one layer, without reading its weights or running anything in it.
 * @param path - A fairseq, WavLM or Whisper checkpoint, a TorchScript export, or a Hugging Face folder or a file in one.
 * @param layer - From 1. Only a TorchScript export can do without.
 * @throws {@link SpeechError} with a `MODEL_` code, `LAYER_OUT_OF_RANGE` or `INVALID_ARGUMENT`.
 */
export async function readEncoder(path: string, layer: Layer | undefined): Promise<EncoderSpec> {
  if (layer !== undefined && layer !== "final" && !Number.isInteger(layer)) {
    throw new SpeechError("INVALID_ARGUMENT", `The layer of ${path} must be a whole number from 1, not ${layer}.`);
  }
  // Links are left as they are: in the Hub's cache, a file's siblings lie beside the link and not beside its target.
  const absolute = resolve(path);
  const stats = await statIfPresent(absolute);
  if (stats?.isDirectory()) return huggingFaceSpec(await HuggingFaceModel.open(absolute), layer);
  if (stats && /^config\.json$|\.index\.json$/.test(basename(absolute))) return readEncoder(dirname(absolute), layer);
  return readEncoderFile(absolute, layer);
}

/**
 * Describes a quantizer, without reading its weights or running anything in it.
 * @param path - A RepCodec checkpoint of either kind, k-means (joblib, pickle or .npy) or a TorchScript export.
 * @param configPath - RepCodec's YAML, which the released layout does not need.
 * @throws {@link SpeechError} with a `MODEL_` code, or `INVALID_ARGUMENT` if the YAML is needed and not given.
 */
export async function readQuantizer(path: string, configPath?: string): Promise<ModelSpec> {
  const absolute = resolve(path);
  if (await statIfPresent(join(absolute, "config.json"))) throw swapped(absolute, "a Hugging Face model", "encoder");
  const container = await openContainer(absolute);
  const weights = container.kind === "torch" ? repcodecWeights(absolute, container.root) : undefined;
  if (weights && container.kind === "torch") {
    return repcodecSpec(absolute, weights, configPath && resolve(configPath), pickledNotes(absolute, container.root));
  }

  const spec = await readOtherQuantizer(absolute, container);
  if (configPath !== undefined) {
    const cure = "Leave --quantizer-config out";
    throw new SpeechError(
      "MODEL_MISMATCH",
      `${absolute} is not a RepCodec checkpoint that takes a config, so ${configPath} cannot apply. ${cure}.`,
    );
  }
  return spec;
}

/** As `readQuantizer`, but undefined for a file that is in no format of one, or that holds another kind of model. */
export async function readIfQuantizer(path: string): Promise<ModelSpec | undefined> {
  if (!(await statIfPresent(path))?.isFile()) return undefined;
  const start = (await (await ByteSource.ofFile(path)).head(1)).toString("latin1");
  if (!["P", "\x80", "\x93"].includes(start)) return undefined;
  return readQuantizer(path).catch((error) => (error.code === "MODEL_INVALID" ? Promise.reject(error) : undefined));
}

async function readEncoderFile(path: string, layer: Layer | undefined): Promise<EncoderSpec> {
  const container = await openContainer(path);
  if (semanticCodecWeights(path, container)) throw swapped(path, "a semantic RepCodec", "quantizer");
  switch (container.kind) {
    case "torchscript":
      return torchScriptEncoderSpec(container.archive, layer);
    case "npz":
      throw unsupportedEncoder(path, "NumPy arrays in an .npz");
    case "npy":
      throw swapped(path, "a NumPy array, such as k-means centres", "quantizer");
    case "pickle":
      if (isKMeans(container.pickled)) throw swapped(path, "a k-means model", "quantizer");
      throw invalid(
        path,
        "is a plain pickle, not a checkpoint that torch.save wrote",
        "Check that it is the encoder's file",
      );
    case "torch":
      if (repcodecWeights(path, container.root)) throw swapped(path, "a RepCodec checkpoint", "quantizer");
      if (isAudiocraft(container.root)) throw swapped(path, "an audiocraft checkpoint", "codec");
      if (isOpenAiWhisper(container.root)) return openAiWhisperSpec(path, container.root, layer);
      if (fairseqConfigOf(container.root)) return wav2vec2Spec(readFairseq(path, container.root), layer);
  }
  const weights = bareWeights(path, container);
  if (weights.size === 0) {
    const cure = "Use the checkpoint as fairseq saved it, or a Hugging Face folder";
    throw invalid(path, "is neither a checkpoint with a config (`cfg` or `args`) nor a state dict", cure);
  }
  const folder = dirname(path);
  const named = { path, weights: (await readShardsIncluding(folder, basename(path))) ?? weights };
  return huggingFaceSpec(await HuggingFaceModel.open(folder, named), layer);
}

async function huggingFaceSpec(model: HuggingFaceModel, layer: Layer | undefined): Promise<EncoderSpec> {
  const type = model.config.text("model_type");
  switch (type) {
    case "wav2vec2":
    case "hubert":
    case "data2vec-audio":
    case "wavlm":
      return wav2vec2Spec(await readWav2vec2Folder(model), layer);
    case "whisper":
      return huggingFaceWhisperSpec(model, layer);
    case "encodec":
      throw swapped(model.path, "an EnCodec", "codec");
    case "wav2vec2-bert":
      return w2vBertSpec(model, layer);
    default:
      throw unsupportedEncoder(model.config.path, `a ${quote(type)} model`);
  }
}

async function readOtherQuantizer(path: string, container: Container): Promise<ModelSpec> {
  const semantic = semanticCodecWeights(path, container);
  if (semantic) return semanticCodecSpec(path, semantic);
  switch (container.kind) {
    case "torchscript":
      return torchScriptQuantizerSpec(container.archive);
    case "npz":
      throw unsupported(
        path,
        "NumPy arrays in an .npz",
        "For k-means, save the centres alone with numpy.save; statistics go to --stats",
      );
    case "npy": {
      const spec = await kmeansSpec(path, container.array);
      return withNotes(spec, await trailingNotes(path, container.array, spec.tensors["codebook.0"] as TensorRef));
    }
    case "pickle": {
      const spec = await kmeansSpec(path, pickledCentres(path, container.pickled));
      return withNotes(spec, pickledNotes(path, container.pickled.root));
    }
    case "torch":
      if (isAudiocraft(container.root)) throw swapped(path, "an audiocraft checkpoint", "codec");
      if (fairseqConfigOf(container.root) || isOpenAiWhisper(container.root))
        throw swapped(path, "an encoder checkpoint", "encoder");
  }
  const weights = bareWeights(path, container);
  if (ENCODER_KEYS.some((key) => prefixesOf(key, weights).length > 0))
    throw swapped(path, "an encoder's weights", "encoder");
  const cure = "Use a RepCodec .pkl, a semantic RepCodec, k-means as joblib or .npy, or a TorchScript export";
  throw unsupported(path, "weights that are not RepCodec's", cure);
}

function withNotes(spec: ModelSpec, notes: ModelSpec["notes"]): ModelSpec {
  return notes ? { ...spec, notes } : spec;
}
