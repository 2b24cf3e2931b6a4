import { basename, dirname, resolve } from "node:path";
import { quote } from "../core/wording.js";
import { openContainer } from "../io/container.js";
import { unsupported } from "../io/problems.js";
import { statIfPresent } from "../io/source.js";
import { HuggingFaceModel } from "./common/huggingface.js";
import { bareWeights } from "./common/huggingface-folder.js";
import { isAudiocraft, readAudiocraft } from "./encodec/audiocraft.js";
import { readEncodecFolder } from "./encodec/huggingface.js";
import { type Codec, type EncodecCheckpoint, encodecSpec } from "./encodec/network.js";

const CURE =
  "A codec is an EnCodec: an audiocraft checkpoint, or a Hugging Face folder or name. Other models go to --encoder";

/**
 * Describes a codec, without reading its weights or running anything in it.
 * @param codebooks - How many to use. By default, as many as the original does.
 */
export async function readCodec(path: string, codebooks?: number): Promise<Codec> {
  return encodecSpec(await readCheckpoint(resolve(path)), codebooks);
}

async function readCheckpoint(path: string): Promise<EncodecCheckpoint> {
  const stats = await statIfPresent(path);
  if (stats?.isDirectory()) return readFolder(await HuggingFaceModel.open(path));
  if (stats && basename(path) === "config.json") return readCheckpoint(dirname(path));
  const container = await openContainer(path);
  if (container.kind === "torch" && isAudiocraft(container.root)) return readAudiocraft(path, container.root);
  const weights = bareWeights(path, container);
  if (weights.has("encoder.model.0.conv.conv.bias")) {
    throw unsupported(
      path,
      "EnCodec weights with no config",
      "Use the same model from the Hub, such as facebook/encodec_24khz",
    );
  }
  if (weights.size === 0) throw unsupported(path, "something other than a codec", CURE);
  return readFolder(await HuggingFaceModel.open(dirname(path), { path, weights }));
}

function readFolder(model: HuggingFaceModel): Promise<EncodecCheckpoint> {
  const type = model.config.text("model_type");
  if (type !== "encodec") throw unsupported(model.config.path, `a ${quote(type)} model as a codec`, CURE);
  return readEncodecFolder(model);
}
