// The first step in resolving a model. However the options name it, they become one plan: a list of files, and the
// values that must be used with them. resolve.ts then loads the plan.

import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ModelOptions, SpeechError, usageError } from "../core/index.js";
import { flagOf } from "../core/option-table.js";
import type { Layer, ModelSpec } from "../engine/spec.js";
import { asModelError } from "../families/common/refusals.js";
import { readModel, roleOf } from "../families/read.js";
import { familyOfEncoder } from "../families/table.js";
import { decodeText } from "../io/encoding.js";
import { ByteSource } from "../io/source.js";
import { type HubOptions, isHubName } from "../net/hub/models.js";
import { fillLayer, LAYER } from "./layers.js";
import { recall } from "./model-paths.js";
import { readOrigin } from "./origin.js";
import type { PrecisionOptions } from "./precision.js";
import type { Preset } from "./preset.js";
import { DEFAULT_PRESET, findPreset, presetFiles, requirePreset } from "./presets.js";
import { type Recipe, readRecipe, STORE_BPE, STORE_RECIPE } from "./recipe.js";

export interface ResolveOptions
  extends Pick<HubOptions, "signal" | "onProgress">,
    Pick<PrecisionOptions, "inform" | "begun" | "onlyChecks"> {
  /** Leaves the quantizer unfetched and unread. */
  only?: "encoder";
}

export interface Plan extends Omit<ModelOptions, "model"> {
  /** The preset that the files belong to. */
  preset?: Preset;
  /** The recipe that the files must match, and where it lies. */
  recipe?: { content: Recipe; path: string };
  /** A quantizer from `speechtok train`. The features must be those of its training, even if it is not run. */
  trained?: ModelSpec;
  /** Set if the codec was given as --model, and has yet to prove to be one. */
  guessed?: true;
}

export async function planOf({ model, ...options }: ModelOptions, how: ResolveOptions): Promise<Plan> {
  const named = options.codec ?? options.encoder;
  if (named !== undefined && findPreset(named) && !existsSync(named)) {
    throw new SpeechError("MODEL_NOT_FOUND", `${named} is the name of a preset, and of no file. Give it as --model.`);
  }
  if (model === undefined && named !== undefined) return options;
  if (model === undefined && options.layers)
    throw usageError("--layers chooses among the layers of an encoder. Give --encoder too.");
  if (model === undefined || findPreset(model)) {
    const preset = requirePreset(model ?? DEFAULT_PRESET);
    refuseOtherFiles(preset, options, model !== undefined);
    return fromPreset(preset, options, how);
  }
  if (options.layers && model.includes(LAYER)) return fromTrainedLayers(model, options.layers, options, how);
  if (model.includes(LAYER) && !existsSync(model)) {
    throw usageError(`${model} stands for a file of each layer. Say which with --layers, as in --layers 3,7.`);
  }
  if (existsSync(join(model, STORE_RECIPE))) return fromRecipe(join(model, STORE_RECIPE), options, how);
  if (existsSync(model)) {
    if (await looksLikeRecipe(model).catch(asModelError)) return fromRecipe(model, options, how);
    const role = await roleOf(model);
    if (role === "quantizer") return fromTrained(await readModel(role, model), options, how);
    return fromWholeModel(model, options, role === "encoder");
  }
  if (isHubName(model) || model.startsWith("hf://")) return fromWholeModel(model, options, false);
  if (model.includes("/") || /\.[a-z]+$/i.test(model)) {
    throw new SpeechError("MODEL_NOT_FOUND", `${model} does not exist. Check the path.`);
  }
  return fromPreset(requirePreset(model), options, how);
}

async function looksLikeRecipe(path: string): Promise<boolean> {
  if (!statSync(path).isFile()) return !existsSync(join(path, "config.json"));
  if (/^config\.json$|\.index\.json$/.test(basename(path))) return false;
  const start = decodeText(await (await ByteSource.ofFile(path)).head(64));
  return /\.(json|parquet)$/i.test(path) || /^\s*\{\s*"/.test(start);
}

function fromWholeModel(model: string, options: Plan, isEncoder: boolean): Plan {
  if (isEncoder || (options.encoder ?? options.layer ?? options.layers ?? options.quantizer) !== undefined) {
    const problem = `--model takes a whole tokenizer, ${isEncoder ? `and ${model} is only an encoder` : "which has no layer or parts to choose"}.`;
    throw usageError(`${problem} Give an encoder as --encoder, with a --layer, and for tokens a --quantizer.`);
  }
  if (options.codec !== undefined) throw usageError("--model and --codec both name a codec. Leave one out.");
  return { ...options, codec: model, guessed: true };
}

/** @param named - Whether the user named the preset. Otherwise it is the default. */
function refuseOtherFiles({ name, codebooks, layer, maxChunk }: Preset, options: Plan, named: boolean): void {
  if (!(options.encoder ?? options.codec ?? options.stats ?? options.quantizer ?? options.quantizerConfig)) return;
  const itsValues = codebooks ? "" : ` and give --layer ${layer} --max-chunk ${maxChunk}`;
  const cure = named
    ? `To use your copies of them, run \`speechtok models add ${name} FILE...\`; for others, leave out --model${itsValues}.`
    : "To use your own, give --encoder and --layer too; a quantizer from `speechtok train` goes to --model.";
  throw usageError(`The preset ${name} brings its own files. ${cure}`);
}

async function fromPreset(preset: Preset, options: Plan, how: ResolveOptions): Promise<Plan> {
  const { layer, maxChunk, codebooks } = preset;
  requireLayer(options, layer, `The preset ${preset.name}`);
  if (codebooks === undefined) refuseCodebooks(options);
  const files = await presetFiles(preset, { ...how, whisperRoot: options.whisperRoot });
  if (codebooks === undefined) return { ...options, ...files, preset, layer, maxChunk: options.maxChunk ?? maxChunk };
  return { ...options, preset, layer: undefined, codec: files.encoder, codebooks: options.codebooks ?? codebooks };
}

async function fromTrained(trained: ModelSpec, options: Plan, how: ResolveOptions): Promise<Plan> {
  const { path } = trained;
  const { features, hub } = readOrigin(trained) ?? {};
  if (!features || (options.quantizer ?? options.codec)) {
    const problem = features ? "is a quantizer itself" : "is a quantizer that does not record its encoder";
    throw usageError(`${path} ${problem}. Give it as --quantizer, with --encoder and --layer.`);
  }
  requireLayer(options, features.layer, path);
  const known = await recall(features.fingerprint);
  const preset = options.encoder ? undefined : findPreset(features.preset ?? "");
  const files = preset && (await presetFiles(preset, { ...how, only: "encoder", whisperRoot: options.whisperRoot }));
  const encoder = options.encoder ?? files?.encoder ?? (hub ? `hf://${hub}` : known.encoder);
  const stats = options.stats ?? files?.stats ?? known.stats;
  if (encoder === undefined || (features.stats && stats === undefined)) {
    throw unknownFiles(`The files of the encoder of ${path} are`, ["--encoder", features.stats && "--stats"]);
  }
  const { layer, maxChunk, chunkOverlap } = features;
  const chunking = { maxChunk: options.maxChunk ?? maxChunk, chunkOverlap: options.chunkOverlap ?? chunkOverlap };
  return { ...options, ...chunking, encoder, layer, stats, quantizer: path, trained };
}

/** The first layer's quantizer finds the encoder. All of them are checked against it once it is loaded. */
async function fromTrainedLayers(
  template: string,
  layers: readonly Layer[],
  options: Plan,
  how: ResolveOptions,
): Promise<Plan> {
  const first = await readModel("quantizer", fillLayer(template, layers[0] as Layer));
  const plan = await fromTrained(first, { ...options, layers: undefined }, how);
  return { ...plan, layer: options.layer, layers, quantizer: template, trained: undefined };
}

async function fromRecipe(path: string, given: Plan, how: ResolveOptions): Promise<Plan> {
  const content = await readRecipe(path);
  const { layers, maxChunk, chunkOverlap, precision } = content;
  const layer = layers ? undefined : content.layer;
  requireLayer(given, layers ?? content.layer, path);
  for (const name of ["maxChunk", "chunkOverlap", "precision"] as const) {
    if ((given[name] ?? content[name]) === content[name] || given[name] === "fast") continue;
    const pinned = content[name] === undefined ? `no ${flagOf(name)}` : `${flagOf(name)} ${content[name]}`;
    const cure = "Leave it out, or name the model by its own files instead.";
    throw usageError(`${path} is for ${pinned}; ${given[name]} gives other tokens. ${cure}`);
  }
  const known = await recall(content.fingerprint);
  const storesCopy = join(dirname(path), STORE_BPE);
  const ownBpe = basename(path) === STORE_RECIPE && existsSync(storesCopy) ? storesCopy : known.bpe;
  const options = {
    ...given,
    ...{ maxChunk, chunkOverlap, precision, recipe: { content, path } },
    codebooks: given.codebooks ?? content.codebooks,
    bpe: given.bpe ?? (content.bpe && ownBpe),
  };

  const preset = (given.encoder ?? given.codec) ? undefined : findPreset(content.preset ?? "");
  if (preset) {
    refuseOtherFiles(preset, given, true);
    return fromPreset(preset, options, how);
  }
  const codec = given.codec ?? known.codec;
  if (codec) return { ...options, codec };
  const { encoder = known.encoder, stats = known.stats } = given;
  const { quantizer, quantizerConfig = given.quantizerConfig } = given.quantizer ? given : known;
  const needsQuantizer = content.quantizer && !how.only;
  if (encoder && (quantizer || !needsQuantizer))
    return { ...options, encoder, layer, layers, stats, quantizer, quantizerConfig };
  const isCodec = familyOfEncoder(content.encoder)?.role === "codec";
  const flags = isCodec ? ["--codec"] : ["--encoder", content.stats && "--stats", needsQuantizer && "--quantizer"];
  throw unknownFiles(`${path} has no paths, and its files are`, flags);
}

function unknownFiles(subject: string, flags: unknown[]): SpeechError {
  const cure = `Name them beside it with ${flags.filter(Boolean).join(" and ")}, and they will be checked against it.`;
  return new SpeechError("MODEL_NOT_FOUND", `${subject} not known here. ${cure}`);
}

/** Refuses a --layer other than the pinned one, which would give plausible tokens and no error. */
function requireLayer({ layer, layers }: Plan, pinned: Layer | Layer[], owner: string): void {
  const given = layers ?? layer;
  if (given === undefined || JSON.stringify(given) === JSON.stringify(pinned)) return;
  const flag = layers ? "--layers" : "--layer";
  const cure = `Leave out ${flag}, or name the model by its own files instead.`;
  const shown = layers ? `--layers ${layers}` : given;
  throw usageError(`${owner} is for ${Array.isArray(pinned) ? "layers" : "layer"} ${pinned}, not ${shown}. ${cure}`);
}

export function refuseCodebooks({ codebooks }: Plan): void {
  if (codebooks === undefined) return;
  throw usageError("--codebooks is for a codec. Give --codec too, or leave it out.");
}
