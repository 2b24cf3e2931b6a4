// The second step in resolving a model: fetches and reads the files of a plan, and checks that they belong together.

import { isAbsolute, parse, resolve } from "node:path";
import { type ModelOptions, SpeechError, type TokenizerOptions, usageError } from "../core/index.js";
import type { EncoderSpec, Layer, ModelSpec } from "../engine/spec.js";
import { asModelError } from "../families/common/refusals.js";
import type { Parts, Role, Wanted } from "../families/family.js";
import { checkConfig, readModel, WrongRole } from "../families/read.js";
import { readStats } from "../families/stats.js";
import { familyOfEncoder, familyOfQuantizer } from "../families/table.js";
import { hashWeights } from "./fingerprint.js";
import { checkLayerOptions, fillLayer, joinEncoders, joinQuantizers, layersOf } from "./layers.js";
import { locate } from "./locate.js";
import type { ModelPaths } from "./model-paths.js";
import { requireOwnFeatures } from "./origin.js";
import { type Plan, planOf, type ResolveOptions, refuseCodebooks } from "./plan.js";
import { withPrecision } from "./precision.js";
import type { Preset } from "./preset.js";
import { listPresets } from "./presets.js";
import { type Model, requireSameParts } from "./recipe.js";
import { askedReduction, reductionOf } from "./reduction.js";

/** 100 s at 16 kHz, as in the original readers. */
export const DEFAULT_MAX_CHUNK = 1_600_000;

export interface ResolvedModel extends Model {
  modelPaths: ModelPaths;
  /** What had to be assumed, or looks like a mistake. */
  warnings: string[];
}

type Loaded = Omit<ResolvedModel, "precision">;

/** Turns the options that name a model into its description, fetching what is not here yet. */
export async function resolveModel(
  { device, threads, ...options }: ModelOptions & Pick<TokenizerOptions, "device" | "threads">,
  how: ResolveOptions,
): Promise<ResolvedModel> {
  const plan = await planOf(options, how);
  const { preset, recipe, trained, precision } = plan;
  const loaded = await (plan.codec === undefined ? loadLayers(plan, how) : loadCodec(plan.codec, plan, how));
  // A preset finds its own files again, and has nothing to be warned of.
  const described = preset ? { ...loaded, preset: preset.name, modelPaths: {}, warnings: [] } : loaded;
  // The files are checked first, since the measurement for `fast` takes long.
  const exact: Model = { ...described, precision: "fp32" };
  if (preset) requirePresetsEncoder(preset, exact.encoder);
  const quantizer = exact.quantizer ?? trained;
  for (const each of layersOf({ ...exact, quantizer })) {
    if (each.quantizer) await requireOwnFeatures(each.quantizer, each, how.signal);
  }
  if (recipe) await requireSameParts(recipe.content, recipe.path, exact, how.signal);
  const pinnedFast = recipe &&
    options.precision === "fast" && { precision: options.precision, begun: async () => recipe.content };
  const run = { ...how, precision, device, threads, ...pinnedFast };
  const model = await withPrecision({ ...described, plan: recipe?.content.plan }, run);
  if (how.only) return model;

  const pinned = recipe && (await reductionOf(recipe.content, recipe.path, plan.bpe));
  const reduction = await askedReduction(
    { dedup: plan.dedup ?? pinned?.dedup, bpe: plan.bpe },
    async () => quantizer && hashWeights(quantizer, how.signal),
    (warning) => model.warnings.push(warning),
  );
  return { ...model, reduction, modelPaths: { ...model.modelPaths, bpe: reduction?.bpe?.path } };
}

/** Loads the model of each layer as if it were the only one, so that each is checked in the same way, and joins them. */
async function loadLayers(plan: Plan, how: ResolveOptions): Promise<Loaded> {
  checkLayerOptions(plan);
  const { layers, quantizer: template, quantizerConfig: config } = plan;
  if (!layers) return loadParts(plan, how);
  const models: Loaded[] = [];
  for (const layer of layers) {
    const [quantizer, quantizerConfig] = [template, config].map((name) => name && fillLayer(name, layer));
    const model = await loadParts({ ...plan, layer, quantizer, quantizerConfig }, how);
    if (familyOfEncoder(model.encoder)?.isExport)
      throw usageError(`${model.encoder.path} is an export, which has one output. Leave out --layers.`);
    models.push(model);
  }
  const [first] = models as [Loaded];
  const { quantizer: address } = first.modelPaths;
  // An address is a path if the file is local. It must then find every layer's file from any folder.
  const quantizers = address && template && (isAbsolute(address) ? resolve(template) : template);
  return {
    ...first,
    encoder: joinEncoders(models.map(({ encoder }) => encoder)),
    quantizer: quantizers
      ? joinQuantizers(
          quantizers,
          models.flatMap(({ quantizer }) => quantizer ?? []),
        )
      : undefined,
    modelPaths: { ...first.modelPaths, quantizer: quantizers, quantizerConfig: config && resolve(config) },
    warnings: [...new Set(models.flatMap(({ warnings }) => warnings))],
  };
}

async function loadParts(plan: Plan, how: ResolveOptions): Promise<Loaded> {
  const { layer, quantizerConfig: config, chunkOverlap } = plan;
  refuseCodebooks(plan);
  if (config !== undefined && plan.quantizer === undefined) {
    throw usageError("--quantizer-config describes a quantizer, so give --quantizer too.");
  }
  // The small files come first, so that a mistake in one does not wait for gigabytes.
  const { part: quantizer, address: quantizerAddress } =
    plan.quantizer === undefined || how.only ? {} : await loadFile("quantizer", plan.quantizer, { config }, plan, how);
  const statsFile = plan.stats === undefined ? undefined : await locate("stats", plan.stats, how);
  const stats = statsFile && (await readStats(statsFile.path));
  const { part: encoder, address } = await loadFile("encoder", plan.encoder ?? "", { layer }, plan, how);
  return {
    ...{ encoder, stats, quantizer, chunkOverlap },
    maxChunk: plan.maxChunk ?? familyOfEncoder(encoder)?.maxChunk ?? DEFAULT_MAX_CHUNK,
    modelPaths: {
      encoder: address,
      stats: statsFile?.address,
      quantizer: quantizerAddress,
      quantizerConfig: config && resolve(config),
    },
    warnings: [...encoder.warnings, ...(quantizer ? warningsOf(quantizer, encoder.layer, stats) : [])],
  };
}

async function loadCodec(given: string, plan: Plan, how: ResolveOptions): Promise<Loaded> {
  if (
    (plan.encoder ?? plan.layer ?? plan.layers ?? plan.stats ?? plan.quantizer ?? plan.quantizerConfig) !== undefined
  ) {
    throw usageError("A codec is a whole model. Leave out --encoder, --layer, --stats and --quantizer.");
  }
  const { part, address } = await loadFile("codec", given, { codebooks: plan.codebooks }, plan, how).catch((error) => {
    // An encoder that is given as --model is a mistake in the usage, as it is where the file is local.
    throw plan.guessed && error instanceof WrongRole ? usageError(error.message) : error;
  });
  const { encoder, quantizer, codebooks, strides, readDecoder } = part;
  const codec = { codebooks, strides, readDecoder: readDecoder && (() => readDecoder().catch(asModelError)) };
  if (how.only && familyOfEncoder(encoder)?.isExport) {
    throw usageError(`${encoder.path} is an export of a whole tokenizer, which has no features. Use \`tokenize\`.`);
  }
  const { maxChunk = part.maxChunk, chunkOverlap } = plan;
  const chunking = part.maxChunk === undefined ? { maxChunk: 0 } : { maxChunk: maxChunk ?? 0, chunkOverlap };
  const model = { encoder, codec, ...chunking, modelPaths: { codec: address } };
  return how.only
    ? { ...model, warnings: encoder.warnings }
    : { ...model, quantizer, warnings: [...encoder.warnings, ...quantizer.warnings] };
}

async function loadFile<Its extends Role>(
  role: Its,
  given: string,
  wanted: Wanted,
  { preset, whisperRoot }: Plan,
  how: ResolveOptions,
): Promise<{ part: Parts[Its]; address: string }> {
  const beforeWeights = (folder: string) => checkConfig(role, folder, given, wanted);
  const { path, address, downloaded } = await locate(role, given, { ...how, whisperRoot, beforeWeights });
  const part = await readModel(role, path, wanted);
  // Only the user may choose to run a program.
  if ((downloaded || preset) && "isProgram" in ("encoder" in part ? part.encoder : part)) {
    const cure = `If you trust it, name the local copy: ${path}`;
    const problem = `${address} is a TorchScript program, never run from a download.`;
    throw new SpeechError("MODEL_UNSUPPORTED", `${problem} ${cure}`);
  }
  return { part, address };
}

function requirePresetsEncoder({ name, normalize }: Preset, { path, settings }: EncoderSpec): void {
  if ((settings.normalize ?? false) === normalize) return;
  const problem = `${path} is not the encoder of ${name}: they differ in whether audio is normalised.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} Replace it with \`speechtok models add\`.`);
}

function warningsOf(quantizer: ModelSpec, layer: Layer, stats: ModelSpec | undefined): string[] {
  const { path } = quantizer;
  const trainedOn = layerNamedBy(path) ?? layer;
  return [
    ...quantizer.warnings,
    trainedOn !== layer && `The release named like ${path} was trained on layer ${trainedOn}, but --layer is ${layer}.`,
    familyOfQuantizer(quantizer)?.expectsStats === true &&
      !stats &&
      `Codecs like ${path} are trained on standardised features, but there is no --stats.`,
  ].filter((warning) => warning !== false);
}

/** The layer that a quantizer was trained on, if its file's name gives that away. */
function layerNamedBy(path: string): Layer | undefined {
  const stem = (file: string) => parse(file).name.toLowerCase();
  const name = stem(path);
  const release = listPresets().find(
    (preset) =>
      preset.name === name || (preset.quantizer && "file" in preset.quantizer && stem(preset.quantizer.file) === name),
  );
  // fairseq and those who follow it put the layer in the name, as in mhubert_base_L11_km1000.bin.
  const named = /(?:^|[_-])(?:l|layer)(\d+)[_-]km\d/.exec(name)?.[1];
  return release?.layer ?? (named === undefined ? undefined : Number(named));
}
