import { isJsonObject, quote } from "../../core/index.js";
import { Config } from "../../io/config.js";
import { member } from "../../io/pickle/python.js";
import { invalid } from "../../io/problems.js";
import { ByteSource } from "../../io/source.js";
import { readYaml } from "../../io/text.js";
import { stateDict } from "../../io/torch/tensors.js";
import { ConfigTree } from "../common/omegaconf.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import { AUDIOCRAFT_NAMING, type Seanet, type Side } from "../common/seanet.js";
import { type EncodecCheckpoint, unsupportedCodec } from "./network.js";

const NAMING: EncodecCheckpoint["naming"] = {
  ...AUDIOCRAFT_NAMING,
  codebook: (index) => `quantizer.vq.layers.${index}._codebook.embed`,
};

export function isAudiocraft(root: unknown): boolean {
  return (member(root, "xp.cfg") ?? member(root, "pretrained")) !== undefined;
}

/** Reads a training checkpoint or an export. */
export async function readAudiocraft(path: string, root: unknown): Promise<EncodecCheckpoint> {
  const pointer = member(root, "pretrained");
  if (typeof pointer === "string") {
    const cure = "If you trust that name, give it to --codec";
    throw invalid(path, `holds no weights, only the name ${quote(pointer)}`, cure);
  }
  const saved = member(root, "xp.cfg");
  const yaml = typeof saved === "string" && ByteSource.ofBytes(path, Buffer.from(saved));
  const tree = new ConfigTree(path, yaml ? toMaps(await readYaml(yaml)) : saved);
  if (!tree.isSection("encodec") || !tree.isSection("seanet")) {
    const cure = "Name the compression model's checkpoint";
    throw invalid(path, "is an audiocraft checkpoint, but not of an EnCodec", cure);
  }
  const config = tree.section("encodec");
  requireText(tree.section(), "compression_model", "encodec");
  requireText(config, "autoencoder", "seanet");
  requireText(config, "quantizer", "rvq");
  if (config.integer("channels", 1) !== 1) throw unsupportedCodec(config, `${config.integer("channels")} channels`);
  if (config.boolean("renormalize", false)) throw unsupportedCodec(config, "a rescaled input (renormalize)");

  // `best_state` has the moving average of the weights, which is what audiocraft loads. A top-level `model` has not.
  const best = member(root, "best_state");
  const weights = stateDict(path, member(best, "model") ?? best);
  if (weights.size === 0)
    throw invalid(path, "has no weights in best_state", "Use a checkpoint saved after a validation");
  const rvq = tree.section("rvq");
  const codebooks = rvq.integer("n_q", 8, { max: MODEL_LIMITS.repeats });
  return {
    path,
    sampleRate: config.integer("sample_rate"),
    network: (side) => readNetwork(tree, side),
    codebookSize: rvq.integer("bins", 1024),
    codebooks,
    defaultCodebooks: codebooks,
    weights,
    naming: NAMING,
  };
}

/** The fallbacks are the defaults of audiocraft's classes. */
function readNetwork(tree: ConfigTree, side: Side): Seanet {
  const ownerOf = (field: string) => (tree.get("seanet", side, field) === undefined ? ["seanet"] : ["seanet", side]);
  const config = new Config(tree.path, (field) => tree.value(...ownerOf(field), field));
  requireText(config, "activation", "ELU");
  const alpha = tree.get(...ownerOf("activation_params"), "activation_params", "alpha") ?? 1;
  if (alpha !== 1) throw unsupportedCodec(config, "an ELU whose alpha is not 1");
  const norm = config.text("norm", "none");
  if (norm !== "none" && norm !== "weight_norm") throw unsupportedCodec(config, `the norm ${quote(norm)}`);
  if (side === "decoder" && config.has("final_activation")) throw unsupportedCodec(config, "a final_activation");
  return {
    latentWidth: config.integer("dimension", 128),
    filters: config.integer("n_filters", 32),
    ratios: config.integers("ratios", [8, 5, 4, 2], MODEL_LIMITS.stages),
    units: config.integer("n_residual_layers", 3, { max: MODEL_LIMITS.stages }),
    dilationBase: config.integer("dilation_base", 2),
    compress: config.integer("compress", 2),
    kernel: config.integer("kernel_size", 7),
    lastKernel: config.integer("last_kernel_size", 7),
    unitKernel: config.integer("residual_kernel_size", 3),
    convShortcut: !config.boolean("true_skip", true),
    lstmLayers: config.integer("lstm", 0, { min: 0, max: MODEL_LIMITS.repeats }),
    causal: config.boolean("causal", false),
    padding: config.text("pad_mode", "reflect"),
    trimRight: config.fraction("trim_right_ratio", 1),
  };
}

function requireText(config: Config, field: string, only: string): void {
  const value = config.text(field, only);
  if (value !== only) throw unsupportedCodec(config, `the ${field} ${quote(value)}`);
}

/** Turns objects into Maps, as in a pickled config. The depth is limited because a YAML alias can form a cycle. */
function toMaps(value: unknown, depth = 4): unknown {
  if (!isJsonObject(value) || depth === 0) return value;
  return new Map(Object.entries(value).map(([key, item]) => [key, toMaps(item, depth - 1)]));
}
