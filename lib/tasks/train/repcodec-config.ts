// Reads RepCodec's training config. What neither it nor a flag sets is taken from RepCodec's example config.

import { isJsonObject, type JsonObject, productOf, quote, SpeechError, sumOf, usageError } from "../../core/index.js";
import { MODEL_LIMITS } from "../../families/common/refusals.js";
import { decoderLayoutOf, layoutOf, type RepCodecLayout, readRepCodecYaml } from "../../families/repcodec/layout.js";
import {
  codebookSlots,
  decoderSlots,
  encoderSlots,
  projectorSlot,
  type Slot,
} from "../../families/repcodec/tensors.js";
import { Config } from "../../io/config.js";
import { invalid, unsupported } from "../../io/problems.js";

/** This is five times the size of the largest released model. */
const MOST_PARAMETERS = 5e8;
const MOST_BATCH_FRAMES = 2 ** 22;
const STEPS = { max: 2 ** 31 - 1 };
const KNOWN = new Set([
  ...["repr_reconstruct_loss_params", "lambda_vq_loss", "lambda_repr_reconstruct_loss", "batch_size", "batch_length"],
  ...["model_optimizer_type", "model_optimizer_params", "model_scheduler_type", "model_scheduler_params", "grad_norm"],
  ...["train_max_steps", "save_interval_steps", "eval_interval_steps", "log_interval_steps"],
  // These are accepted without a warning, but do not affect the result here.
  ...["data", "pin_memory", "num_workers"],
]);

export interface RepCodecFlags {
  config?: string;
  codebookSize?: number;
  codebooks?: number;
  channels?: number;
  steps?: number;
  batchSize?: number;
  batchLength?: number;
  learningRate?: number;
  saveEvery?: number;
  logEvery?: number;
}

export type Schedule = Awaited<ReturnType<typeof readSchedule>>;

export interface Network {
  /** The arguments of the original's constructor. */
  modelParams: JsonObject;
  layout: RepCodecLayout;
  settings: Record<string, number | number[]>;
  parameters: Slot[];
  codebooks: Slot[];
  /** How many frames make one token. */
  stride: number;
}

/** Reads the settings that do not depend on the features. Those in `decisive` must not change when a run resumes. */
export async function readSchedule(flags: RepCodecFlags, warn: (message: string) => void) {
  const path = flags.config ?? "The default config";
  const { model, training } =
    flags.config === undefined ? { training: {} as JsonObject } : await readRepCodecYaml(path);
  if (model) [layoutOf, decoderLayoutOf].map((check) => check(path, model));
  for (const field of Object.keys(training).filter((name) => !KNOWN.has(name))) {
    warn(`${path} sets ${quote(field)}, which is not used.${field === "initial" ? " Give that file as --init." : ""}`);
  }
  const config = Config.of(path, training);
  const section = (name: string, fields: string[]) => {
    const values = training[name] ?? {};
    if (!isJsonObject(values)) throw invalid(path, `has a ${name} that is no mapping`, "Correct it");
    const other = Object.keys(values).find((field) => !fields.includes(field) && values[field] !== false);
    if (other) throw unsupported(path, `${quote(other)} in ${name}`, `Keep to ${fields.join(", ")}`);
    return { values, config: Config.of(path, values) };
  };
  const choice = (from: Config, field: string, choices: [string, ...string[]]) => {
    const value = from.text(field, choices[0]);
    const found = choices.find((each) => each.toLowerCase() === value.toLowerCase());
    if (!found) throw unsupported(path, `${quote(value)} as ${field}`, `Use ${choices.join(" or ")}`);
    return found;
  };
  const decoupled = choice(config, "model_optimizer_type", ["Adam", "AdamW"]) === "AdamW";
  const stepped = choice(config, "model_scheduler_type", ["StepLR", "ExponentialLR"]) === "StepLR";
  const optimizer = section("model_optimizer_params", ["lr", "betas", "eps", "weight_decay"]);
  const scheduler = section("model_scheduler_params", ["step_size", "gamma"]).config;
  const loss = section("repr_reconstruct_loss_params", ["loss_type"]).config;
  // If the config has this section but omits a field, RepCodec uses PyTorch's default for it.
  const [rate, usualBetas] = config.has("model_optimizer_params") ? [1e-3, [0.9, 0.999]] : [1e-4, [0.5, 0.9]];
  const { betas = usualBetas } = optimizer.values;
  if (!Array.isArray(betas) || betas.length !== 2) throw invalid(path, "has betas that are not a pair", "Correct them");
  const pair = Config.of(path, { "betas[0]": betas[0], "betas[1]": betas[1] });
  const decisive = {
    batchSize: flags.batchSize ?? config.integer("batch_size", 32),
    cropFrames: flags.batchLength ?? config.integer("batch_length", 96),
    absoluteError: choice(loss, "loss_type", ["l2", "l1"]) === "l1",
    reconstructionWeight: config.number("lambda_repr_reconstruct_loss", 45),
    commitmentWeight: config.number("lambda_vq_loss", 1),
    gradientNorm: config.number("grad_norm", -1, Number.NEGATIVE_INFINITY),
    rate: flags.learningRate ?? optimizer.config.number("lr", rate),
    beta1: pair.epsilon("betas[0]", Number.NaN),
    beta2: pair.epsilon("betas[1]", Number.NaN),
    epsilon: optimizer.config.number("eps", 1e-8),
    weightDecay: optimizer.config.number("weight_decay", decoupled ? 0.01 : 0),
    decoupled,
    rateSteps: stepped ? scheduler.integer("step_size", 200_000, STEPS) : 1,
    rateFactor: scheduler.number("gamma", config.has("model_scheduler_params") ? 0.1 : 1),
  };
  if (decisive.batchSize * decisive.cropFrames > MOST_BATCH_FRAMES) {
    throw usageError(`A batch may have ${MOST_BATCH_FRAMES} frames. Lower its size or length.`);
  }
  return {
    path,
    model,
    decisive,
    steps: flags.steps ?? config.integer("train_max_steps", 200_000, { min: 0, ...STEPS }),
    saveEvery: flags.saveEvery ?? config.integer("save_interval_steps", 20_000, STEPS),
    judgeEvery: config.integer("eval_interval_steps", 2000, STEPS),
    logEvery: flags.logEvery ?? config.integer("log_interval_steps", 100, STEPS),
  };
}

/** The learning rate after `done` steps. */
export function rateAt({ decisive: { rate, rateFactor, rateSteps } }: Schedule, done: number): number {
  return rate * rateFactor ** Math.floor(done / rateSteps);
}

export function networkFor({ path, model, decisive }: Schedule, flags: RepCodecFlags, width: number): Network {
  const inner = (channels: number) => ({ encode_channels: channels, decode_channels: channels, code_dim: channels });
  const modelParams = {
    ...(model ?? { input_channels: width, output_channels: width, ...inner(width) }),
    ...(flags.channels !== undefined && inner(flags.channels)),
    ...(flags.codebookSize !== undefined && { codebook_size: flags.codebookSize }),
    ...(flags.codebooks !== undefined && { codebook_num: flags.codebooks }),
  };
  const [layout, decoder] = [layoutOf(path, modelParams), decoderLayoutOf(path, modelParams)];
  if (layout.inputWidth !== width || decoder.outputWidth !== width) {
    const problem = `${path} takes ${layout.inputWidth} channels and gives ${decoder.outputWidth}, but the features have ${width}.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Set input_channels and output_channels to ${width}.`);
  }
  const stridesOf = (blocks: { stride: number }[]) => blocks.map(({ stride }) => stride);
  const [strides, decoderStrides] = [stridesOf(layout.blocks), stridesOf(decoder.blocks)];
  const stride = productOf(strides);
  if (stride !== productOf(decoderStrides) || decisive.cropFrames % stride !== 0) {
    const cure = "enc_strides and dec_strides must have one product, which divides batch_length";
    throw invalid(path, `would not give back the ${decisive.cropFrames} frames of a crop`, cure);
  }
  if (Math.max(...layout.dilations, ...decoder.dilations) > MODEL_LIMITS.repeats) {
    throw invalid(path, `has a dilation over ${MODEL_LIMITS.repeats}`, "Lower it");
  }
  const parameters = [...encoderSlots(layout), ...decoderSlots(layout, decoder), projectorSlot(layout)];
  const codebooks = codebookSlots(layout).flat();
  const sizes = [...parameters, ...codebooks].map(({ shape }) => productOf(shape));
  if (sizes.includes(0) || sumOf(sizes) > MOST_PARAMETERS) {
    throw invalid(path, `gives an empty layer, or over ${MOST_PARAMETERS / 1e6} million parameters`, "Check its sizes");
  }
  const [{ dilations, codes }, decoderDilations] = [layout, decoder.dilations];
  const settings = { strides, dilations, decoderStrides, decoderDilations, codes, codebooks: layout.codebooks };
  return { modelParams, layout, settings, parameters, codebooks, stride };
}
