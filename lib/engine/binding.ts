import { type ErrorCode, type Precision, type ReadyAudio, type Samples, SpeechError } from "../core/index.js";
import { loadAddon } from "../setup/addon.js";
import type { Card } from "../setup/gpu.js";
import type { DecoderSpec, ModelSpec, Setting } from "./spec.js";

export type Task = "tokenize" | "features" | "quantize" | "decode";

export interface NativeError {
  code: ErrorCode;
  message: string;
}

export type Outcome<Value> = { value: Value; error?: undefined } | { error: NativeError };

export interface WantedAudio {
  /** 0 for the audio's own. */
  sampleRate: number;
  /** The channels to average. Empty for all. */
  channels: readonly number[];
  maxDuration: number;
}

export interface Cancellable<Value> {
  outcome: Promise<Outcome<Value>>;
  cancel(): void;
}

/** Makes each GPU show that it gives what the CPU gives, before it gets any work. */
export interface SelfCheck {
  speech: Float32Array;
  /** The cards that have passed before, and skip the check. */
  passedCards: string[];
}

/** How a GPU came through its self-check. */
export interface Verdict {
  device: string;
  /** Identifies the individual card, in a form fit for a file name. Empty where the driver does not tell. */
  card: string;
  /** Empty where the model runs as it was asked for. */
  warning: string;
}

/** The layers that run below fp32, by the names that native/ops/precision_plan.h gives them. */
export interface NarrowLayers {
  int16: string[];
  /** Each has its calibration. */
  int8: Record<string, Uint8Array>;
}

/** What native/engine/planner.h found. */
export interface MeasuredPlan extends NarrowLayers {
  isGood: boolean;
  featureError: number;
  changedTokens: number;
  /** The shares of the layers' products in each precision. */
  inInt8: number;
  inInt16: number;
}

export interface EngineOptions {
  encoder: ModelSpec;
  stats?: ModelSpec;
  quantizer?: ModelSpec;
  /** If this is given, the engine loads it alone, and only decodes. */
  decoder?: DecoderSpec;
  maxChunk: number;
  chunkOverlap?: number;
  precision: Precision;
  /** On a CPU, this decides each layer's precision. */
  narrowLayers?: NarrowLayers;
  /** The path of some speech. If it is given, loading measures a plan on that, and the engine is good for no more. */
  measureOn?: string;
  /** One replica runs on each: `cpu` or `cuda:N`. */
  devices: string[];
  threads: number;
  /** Times the stages of the model. */
  profiled?: boolean;
  /** Runs plain ATen in place of the tuned ops, as the original scripts do. */
  plain?: boolean;
  selfCheck?: SelfCheck;
}

export interface ModelTraits {
  /** `cpu` or `cuda:N`, with commas between several. */
  device: string;
  sampleRate: number;
  /** Samples per frame of features. */
  hop: number;
  width: number;
  /** 0 without a quantizer. */
  codebooks: number;
  codebookSize: number;
  /** Frames of features per token. */
  stride: number;
  /** For codebooks of different rates: how many times each one's codes are repeated. */
  strides?: number[];
  /** If a clip may be given in pieces: the samples that each but the last must be a multiple of. Otherwise it is 0. */
  pieceSamples: number;
  /** Whether it takes pieces of any length, and looks only a bounded way ahead. */
  runsLive: boolean;
  /** Whether tokens come with run lengths. */
  runLengths?: true;
}

export interface Result<Kind extends Task = Task> {
  /** Features `[frames, width]`, or tokens `[codebooks, frames]`, or samples `[count, 1]`. */
  data: Kind extends "features" | "decode" ? Float32Array : Int32Array;
  rows: number;
  columns: number;
  /** The audio's length at the model's rate. */
  samples: number;
  /** `[frames, width]`, beside tokens where they were asked for. */
  vectors?: Float32Array;
  runLengths?: Int32Array;
  /** The frames that the tokens stand for, where a reduction has made them fewer. */
  frames?: number;
}

/** Row-major. */
export interface Codes {
  tokens: ArrayLike<number>;
  shape: readonly [codebooks: number, frames: number];
  /** Set if the codebooks were stored each at its own rate: how many times each one's codes have been repeated. */
  strides?: readonly number[];
}

/** How a request is run. */
export interface Handling {
  vectors?: boolean;
  /** Live streams go first, then short calls. By default it is neither. */
  urgency?: "live" | "short";
  /** The number of the stream whose next samples these are, at the model's rate. */
  stream?: number;
  isLast?: boolean;
}

/** What a pass over a whole recording finds. */
export interface Scan {
  /** In samples, at its own rate. */
  length: number;
  sampleRate: number;
  /** With a VAD: the length at that one's rate, and the probability of speech in each of its windows. */
  vadLength: number;
  probabilities: Float32Array;
}

export interface NativeEngine {
  submit(request: number, task: Task, source: ReadyAudio | Float32Array, how: Handling): void;
  forgetStream(stream: number): void;
  cancel(request: number): void;
  samplesDone(): number;
  stageSeconds(): Record<string, number>;
  verdicts(): Verdict[];
  measuredPlan(): MeasuredPlan;
  keepAlive(alive: boolean): void;
  close(): Promise<unknown>;
  closeNow(): void;
}

export type Tensors = Record<string, { data: Float32Array; shape: number[] }>;

export interface TrainerOptions {
  /** Whether to fit centres to the frames, or to train a network on them. */
  algorithm: "clustering" | "gradients";
  /** The settings of the training, and any weights to start from. */
  start: ModelSpec;
  shapes: Record<string, number[]>;
  /** A stretch is three numbers: the index of its file, its offset in bytes, and its rows of float32. */
  frames: { files: string[]; stretches: number[]; width: number };
  device: string;
  threads: number;
}

export interface NativeTrainer {
  call(method: "step" | "state" | "reconstruct", settings: Record<string, Setting>): Promise<Outcome<Tensors>>;
  close(): void;
}

/** What native/addon exports. It trusts its arguments, so they are checked before they get here. */
interface Binding {
  Engine: new (
    options: EngineOptions & { gpuVisible: boolean },
    onOutcome: (request: number, outcome: Outcome<unknown>) => void,
  ) => NativeEngine;
  Trainer: new (options: TrainerOptions) => NativeTrainer;
  countGpus(): Promise<Outcome<number>>;
  /** Undefined where there is no driver, or it is too broken to say. */
  listGpus(): Card[] | undefined;
  /** The path where libtorch's CUDA library is looked for. */
  cudaLibrary: string;
  readAudio(source: ReadyAudio, wanted: WantedAudio): Cancellable<Samples>;
  measureAudio(path: string, ...range: number[]): Cancellable<{ frames: number; seconds: number }>;
  /** `next` gives undefined after the last block. */
  openAudio(source: ReadyAudio, wanted: WantedAudio): { next(): Promise<Outcome<Samples | undefined>>; stop(): void };
  scanAudio(
    source: ReadyAudio,
    wanted: WantedAudio,
    vad: ModelSpec | undefined,
  ): { outcome: Promise<Outcome<Scan>>; secondsDone(): number; stop(): void };
  /** Gives a function from the next samples, or none at the end, to those that are ready. */
  openResampler(fromRate: number, toRate: number): (samples?: Float32Array) => Float32Array;
  matrixRate(device: string, threads: number, precision: Precision): Promise<Outcome<number>>;
  quickPrecisions(): Precision[];
  cpuInstructions(): string;
}

export function binding(): Binding {
  return loadAddon() as Binding;
}

/** @param source - What the work was on. If it is a path, the message starts with it. */
export function toSpeechError({ code, message }: NativeError, source?: unknown): SpeechError {
  return new SpeechError(code, typeof source === "string" ? `${source}: ${message}` : message);
}
