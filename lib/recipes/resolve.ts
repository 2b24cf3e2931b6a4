import { existsSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { SpeechError } from "../core/errors.js";
import type { ModelOptions, TokenizerOptions } from "../core/options.js";
import type { Layer, ModelSpec } from "../engine/spec.js";
import { readEncoder, readIfQuantizer, readQuantizer } from "../families/read.js";
import { readCodec } from "../families/read-codec.js";
import { readStats } from "../families/stats.js";
import { type HubOptions, isHubName } from "../net/hub/models.js";
import { hashWeights } from "./fingerprint.js";
import { type Located, locate } from "./locate.js";
import { recall, type Whereabouts } from "./model-paths.js";
import { readOrigin, requireOwnFeatures } from "./origin.js";
import { withPrecision } from "./precision.js";
import { DEFAULT_PRESET, findPreset, listPresets, type Preset, presetFiles, requirePreset } from "./presets.js";
import { type Model, readRecipe, requireSameParts, STORE_BPE, STORE_RECIPE } from "./recipe.js";
import { askedReduction, reductionOf } from "./reduction.js";

/** 100 s at 16 kHz, as in the original readers. */
export const DEFAULT_MAX_CHUNK = 1_600_000;

/** 2,048 frames, as in MoonCast. */
const W2V_BERT_MAX_CHUNK = 655_360;

export interface ResolveOptions extends Pick<HubOptions, "signal" | "onProgress"> {
  /** Leaves the quantizer unfetched and unread. */
  only?: "encoder";
}

export interface ResolvedModel extends Model {
  whereabouts: Whereabouts;
  /** What had to be assumed, or looks like a mistake. */
  warnings: string[];
}

type Options = ModelOptions & Pick<TokenizerOptions, "device">;

/** Turns the options that name a model into its description, fetching what is not here yet. */
export async function resolveModel(options: Options, how: ResolveOptions): Promise<ResolvedModel> {
  const model = await fromOptions(options, how);
  if (how.only) return model;
  const { quantizer, reduction: pinned, warnings } = model;
  const reduction = await askedReduction(
    { dedup: options.dedup ?? pinned?.dedup, bpe: options.bpe ?? pinned?.bpe?.path },
    async () => quantizer && hashWeights(quantizer, how.signal),
    (warning) => warnings.push(warning),
  );
  return { ...model, reduction, whereabouts: { ...model.whereabouts, bpe: reduction?.bpe?.path } };
}

async function fromOptions(options: Options, how: ResolveOptions): Promise<ResolvedModel> {
  const { model, encoder, codec } = options;
  if (model === undefined && codec !== undefined) return fromCodec({ ...options, codec }, how);
  if (model === undefined && encoder !== undefined) return fromFiles({ ...options, encoder }, how);
  if (model === undefined || findPreset(model)) return fromPreset(requirePreset(model ?? DEFAULT_PRESET), options, how);
  if (existsSync(join(model, STORE_RECIPE))) return fromRecipe(join(model, STORE_RECIPE), options, how);
  if (existsSync(model)) {
    const quantizer = /\.parquet$/i.test(model) ? undefined : await readIfQuantizer(model);
    return quantizer ? fromTrained(quantizer, options, how) : fromRecipe(model, options, how);
  }
  if (/\.(json|parquet|bin|npy|pkl|pt)$/.test(model))
    throw new SpeechError("MODEL_NOT_FOUND", `${model} does not exist. Check the path.`);
  if (isHubName(model)) {
    throw new SpeechError("INVALID_ARGUMENT", `${model} is no preset. A Hub model goes to --encoder, with a --layer.`);
  }
  return fromPreset(requirePreset(model), options, how);
}

async function fromFiles(options: Options & { encoder: string }, how: ResolveOptions): Promise<ResolvedModel> {
  refuseCodebooks(options);
  const { layer, quantizerConfig } = options;
  if (quantizerConfig !== undefined && options.quantizer === undefined) {
    throw new SpeechError("INVALID_ARGUMENT", "--quantizer-config describes a quantizer, so give --quantizer too.");
  }
  // The small file first, so that a mistake in it does not wait for gigabytes.
  const quantizerFile =
    options.quantizer === undefined || how.only ? undefined : await locate("quantizer", options.quantizer, how);
  const quantizer = quantizerFile && dataOnly(await readQuantizer(quantizerFile.path, quantizerConfig), quantizerFile);
  const statsFile = options.stats === undefined ? undefined : await locate("stats", options.stats, how);
  const stats = statsFile && (await readStats(statsFile.path));
  const encoderFile = await locate("encoder", options.encoder, { ...how, whisperRoot: options.whisperRoot });
  const encoder = dataOnly(await readEncoder(encoderFile.path, layer), encoderFile);
  const model = {
    encoder,
    stats,
    quantizer,
    maxChunk: options.maxChunk ?? (encoder.family === "w2v-bert" ? W2V_BERT_MAX_CHUNK : DEFAULT_MAX_CHUNK),
    chunkOverlap: options.chunkOverlap,
    whereabouts: {
      encoder: encoderFile.address,
      stats: statsFile?.address,
      quantizer: quantizerFile?.address,
      quantizerConfig: quantizerConfig && resolve(quantizerConfig),
    },
    warnings: [
      ...encoder.warnings,
      ...(quantizer ? [...quantizer.warnings, ...layerWarning(quantizer, encoder.layer)] : []),
      ...(quantizer?.family === "semantic-codec" && !stats
        ? [`Codecs like ${quantizer.path} are trained on standardised features, but there is no --stats.`]
        : []),
    ],
  };
  const whole = withPrecision(model, options);
  if (quantizer) await requireOwnFeatures(quantizer, whole, how.signal);
  return whole;
}

async function fromTrained(quantizer: ModelSpec, options: Options, how: ResolveOptions): Promise<ResolvedModel> {
  const { path } = quantizer;
  const { features, hub } = readOrigin(quantizer) ?? {};
  if (!features || (options.quantizer ?? options.codec)) {
    const problem = features ? "is a quantizer itself" : "is a quantizer that does not record its encoder";
    throw new SpeechError(
      "INVALID_ARGUMENT",
      `${path} ${problem}. Give it as --quantizer, with --encoder and --layer.`,
    );
  }
  requireLayer(options, features.layer, path);
  const known = await recall(features.fingerprint);
  const preset = options.encoder ? undefined : findPreset(features.preset ?? "");
  const files = preset && (await presetFiles(preset, { ...how, only: "encoder", whisperRoot: options.whisperRoot }));
  const encoder = options.encoder ?? files?.encoder ?? (hub ? `hf://${hub}` : known.encoder);
  const stats = options.stats ?? files?.stats ?? known.stats;
  if (encoder === undefined || (features.stats && stats === undefined)) {
    const cure = `Name them beside it with --encoder${features.stats ? " and --stats" : ""}, and they will be checked against it.`;
    throw new SpeechError("MODEL_NOT_FOUND", `The files of the encoder of ${path} are not known here. ${cure}`);
  }
  const { layer, maxChunk, chunkOverlap } = features;
  const chunking = { maxChunk: options.maxChunk ?? maxChunk, chunkOverlap: options.chunkOverlap ?? chunkOverlap };
  const model = await fromFiles({ ...options, encoder, layer, stats, quantizer: path, ...chunking }, how);
  if (how.only) await requireOwnFeatures(quantizer, model, how.signal);
  return model;
}

async function fromCodec(options: Options & { codec: string }, how: ResolveOptions): Promise<ResolvedModel> {
  if (
    [options.encoder, options.layer, options.stats, options.quantizer, options.quantizerConfig].some(
      (given) => given !== undefined,
    )
  ) {
    throw new SpeechError(
      "INVALID_ARGUMENT",
      "A codec is a whole model. Leave out --encoder, --layer, --stats and --quantizer.",
    );
  }
  const { path, address } = await locate("codec", options.codec, how);
  const { encoder, quantizer, decoder } = await readCodec(path, options.codebooks);
  const model = { encoder, decoder, maxChunk: 0, whereabouts: { codec: address } };
  return withPrecision(
    how.only ? { ...model, warnings: [] } : { ...model, quantizer, warnings: quantizer.warnings },
    options,
  );
}

function refuseCodebooks({ codebooks }: ModelOptions): void {
  if (codebooks !== undefined)
    throw new SpeechError("INVALID_ARGUMENT", "--codebooks is for a codec. Give --codec too, or leave it out.");
}

async function fromPreset(preset: Preset, options: Options, how: ResolveOptions): Promise<ResolvedModel> {
  if (options.encoder ?? options.codec ?? options.stats ?? options.quantizer ?? options.quantizerConfig) {
    const cure = options.model
      ? `To use your copies of them, run \`speechtok models add ${preset.name} FILE...\`; for others, leave out --model${preset.codebooks ? "" : ` and give --layer ${preset.layer} --max-chunk ${preset.maxChunk}`}.`
      : "To use your own, give --encoder and --layer too; a quantizer from `speechtok train` goes to --model.";
    throw new SpeechError("INVALID_ARGUMENT", `The preset ${preset.name} brings its own files. ${cure}`);
  }
  requireLayer(options, preset.layer, `The preset ${preset.name}`);
  if (preset.codebooks === undefined) refuseCodebooks(options);
  const files = await presetFiles(preset, { ...how, whisperRoot: options.whisperRoot });
  if (preset.codebooks !== undefined) {
    const codec = await fromCodec(
      { ...options, codec: files.encoder, codebooks: options.codebooks ?? preset.codebooks },
      how,
    );
    return { ...codec, preset: preset.name, whereabouts: {} };
  }
  const downloaded = (path: string) => ({ address: path, downloaded: true });
  const encoder = dataOnly(await readEncoder(files.encoder, preset.layer), downloaded(files.encoder));
  if ((encoder.settings.normalize ?? false) !== preset.normalize) {
    const problem = `${files.encoder} is not the encoder of ${preset.name}: they differ in whether audio is normalised.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Replace it with \`speechtok models add\`.`);
  }
  const model = {
    encoder,
    stats: files.stats ? await readStats(files.stats) : undefined,
    quantizer: files.quantizer
      ? dataOnly(await readQuantizer(files.quantizer), downloaded(files.quantizer))
      : undefined,
    maxChunk: options.maxChunk ?? preset.maxChunk,
    chunkOverlap: options.chunkOverlap,
    preset: preset.name,
    whereabouts: {},
    warnings: [],
  };
  return withPrecision(model, options);
}

async function fromRecipe(path: string, options: Options, how: ResolveOptions): Promise<ResolvedModel> {
  const recipe = await readRecipe(path);
  requireLayer(options, recipe.layer, path);
  const pinned = { maxChunk: recipe.maxChunk, chunkOverlap: recipe.chunkOverlap, precision: recipe.precision };
  for (const [name, flag] of [
    ["maxChunk", "--max-chunk"],
    ["chunkOverlap", "--chunk-overlap"],
    ["precision", "--precision"],
  ] as const) {
    if ((options[name] ?? pinned[name]) === pinned[name] || options[name] === "fast") continue;
    const problem = `${path} is for ${pinned[name] === undefined ? `no ${flag}` : `${flag} ${pinned[name]}`}; ${options[name]} gives other tokens.`;
    throw new SpeechError("INVALID_ARGUMENT", `${problem} Leave it out, or name the model with --encoder instead.`);
  }
  const known = await recall(recipe.fingerprint);
  const encoder = options.encoder ?? known.encoder;
  const stats = options.stats ?? known.stats;
  const { quantizer, quantizerConfig = options.quantizerConfig } = options.quantizer ? options : known;
  const preset =
    recipe.preset === undefined || options.encoder || options.codec ? undefined : findPreset(recipe.preset);

  const codec = options.codec ?? known.codec;
  const codebooks = options.codebooks ?? recipe.codebooks;

  let model: ResolvedModel;
  if (preset) {
    model = await fromPreset(preset, { ...options, codebooks, ...pinned }, how);
  } else if (codec) {
    model = await fromCodec({ ...options, codec, codebooks }, how);
  } else if (encoder && (quantizer || !recipe.quantizer || how.only)) {
    model = await fromFiles(
      { ...options, encoder, layer: recipe.layer, stats, quantizer, quantizerConfig, ...pinned },
      how,
    );
  } else {
    const flags = ["--encoder", recipe.stats && "--stats", recipe.quantizer && !how.only && "--quantizer"]
      .filter(Boolean)
      .join(" and ");
    const cure = `Name them beside it with ${recipe.encoder.family === "encodec" ? "--codec" : flags}, and they will be checked against it.`;
    throw new SpeechError("MODEL_NOT_FOUND", `${path} has no paths, and its files are not known here. ${cure}`);
  }
  await requireSameParts(recipe, path, model, how.signal);
  if (how.only) return model;
  const kept = basename(path) === STORE_RECIPE ? join(dirname(path), STORE_BPE) : undefined;
  const bpe = options.bpe ?? (kept && existsSync(kept) ? kept : known.bpe);
  return { ...model, reduction: await reductionOf(recipe, path, bpe) };
}

/** A wrong layer gives plausible tokens and no error. */
function requireLayer({ layer }: ModelOptions, pinned: Layer, owner: string): void {
  if (layer === undefined || layer === pinned) return;
  const cure = "Leave out --layer, or name the model with --encoder instead.";
  throw new SpeechError("INVALID_ARGUMENT", `${owner} is for layer ${pinned}, not ${layer}. ${cure}`);
}

function layerWarning(quantizer: ModelSpec, layer: Layer): string[] {
  const stem = (path: string) => basename(path, extname(path)).toLowerCase();
  const name = stem(quantizer.path);
  const release = listPresets().find(
    (preset) =>
      preset.name === name || (preset.quantizer && "file" in preset.quantizer && stem(preset.quantizer.file) === name),
  );
  // fairseq and those who follow it put the layer in the name, as in mhubert_base_L11_km1000.bin.
  const named = /(?:^|[_-])(?:l|layer)(\d+)[_-]km\d/.exec(name)?.[1];
  const trainedOn = release?.layer ?? (named === undefined ? layer : Number(named));
  if (trainedOn === layer) return [];
  return [`The release named like ${quantizer.path} was trained on layer ${trainedOn}, but --layer is ${layer}.`];
}

/** A TorchScript file is a program, so only the user may choose to run one. */
function dataOnly<Spec extends ModelSpec>(spec: Spec, { address, downloaded }: Omit<Located, "path">): Spec {
  if (!downloaded || spec.family !== "torchscript") return spec;
  const cure = `If you trust it, name the local copy: ${spec.path}`;
  throw new SpeechError("MODEL_UNSUPPORTED", `${address} is a TorchScript program, never run from a download. ${cure}`);
}
