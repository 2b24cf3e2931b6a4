import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { onAbort, SpeechError, type TokenizerOptions, type Utterance, usageError } from "../../core/index.js";
import { readSpans } from "../../corpus/dumped-features.js";
import { FrameFile } from "../../corpus/frame-file.js";
import { type JobCorpusOptions, listCorpus, whereOfRecordings } from "../../corpus/index.js";
import { segmentingOf, UNCUT } from "../../corpus/segmenting/settings.js";
import type { Layer } from "../../engine/spec.js";
import { runCorpusJob } from "../../jobs/corpus-job.js";
import type { JobObserver, Tally } from "../../jobs/job.js";
import { layersOf } from "../../recipes/layers.js";
import { recall, remember } from "../../recipes/model-paths.js";
import { featureDifferences, type Origin, originOf } from "../../recipes/origin.js";
import { type Recipe, recipeOf } from "../../recipes/recipe.js";
import { type ResolvedModel, resolveModel } from "../../recipes/resolve.js";
import { Stamper } from "../../store/stamp.js";
import { estimateHours, sampleOf } from "./corpus-sample.js";
import { addDump, dumpsIn } from "./dumps.js";
import { FrameSet } from "./frame-set.js";

const MOST_VALID_HOURS = 2;

export interface TrainingObserver extends JobObserver {
  inform(message: string): void;
  stop(): void;
  summarize(tally: Tally, files: string[]): void;
  /** Called after each pass of a k-means fit. */
  passed?(pass: number, inertia: number): void;
}

export interface DataRequest {
  inputs: string[];
  /** The held-out inputs, on which the result is evaluated. */
  valid?: string[];
  corpus: JobCorpusOptions;
  tokenizer: TokenizerOptions;
  /** If there is more audio than this, a random sample of about this length is used. */
  hours: number;
  seed: number;
  out: string;
}

export interface TrainingData {
  /** The utterances to train on, and then the held-out ones. */
  frames: FrameSet;
  trainingLengths: number[];
  origin: Origin;
  setAside: number;
  /** Set if these are the features of one of several layers. */
  layer?: Layer;
}

/**
 * Runs `train` on the inputs' features, or for several layers on those of each in turn. Features that are made from
 * audio stay beside `out` until all has succeeded, for a rerun.
 */
export async function withTrainingData(
  request: DataRequest,
  observer: TrainingObserver,
  train: (data: TrainingData) => Promise<void>,
): Promise<void> {
  const gatherer = new Gatherer(request, observer);
  try {
    for await (const data of gatherer.eachLayer(await gatherer.gather())) await train(data);
    await rm(gatherer.folder, { recursive: true, force: true });
  } finally {
    gatherer.frames.close();
  }
}

class Gatherer {
  readonly frames = new FrameSet();
  readonly folder: string;
  #source?: { recipe: Recipe; of: string; address?: string };
  #recipe?: Recipe;
  #model?: ResolvedModel;
  #setAside = 0;

  constructor(
    private readonly request: DataRequest,
    private readonly observer: TrainingObserver,
  ) {
    this.folder = join(dirname(request.out), `.${basename(request.out).slice(0, 48)}.features`);
  }

  async gather(): Promise<TrainingData> {
    const { inputs, valid = [], corpus, tokenizer, hours } = this.request;
    const absent = valid.find((input) => !input.startsWith("hf://") && !existsSync(input));
    if (absent !== undefined)
      throw new SpeechError("NO_INPUT", `${absent} does not exist. Check the path after --valid.`);
    if (tokenizer.model ?? tokenizer.encoder ?? tokenizer.layer ?? tokenizer.layers) await this.#encoderRecipe();
    await this.#add(inputs, corpus, hours);
    const trainingLengths = [...this.frames.lengths];
    if (trainingLengths.length === 0) {
      throw new SpeechError("NO_INPUT", `There are no frames to train on in ${inputs[0]}. Check the inputs.`);
    }
    const encoderWidth = this.#model?.encoder.width ?? this.frames.width;
    if (encoderWidth !== this.frames.width) {
      const encoder = `${this.#source?.of} gives ${encoderWidth}`;
      const problem = `${inputs[0]} has frames of width ${this.frames.width}, but ${encoder}.`;
      throw new SpeechError("MODEL_MISMATCH", `${problem} Name the encoder that made them.`);
    }
    await this.#add(valid, { ...corpus, split: undefined, limit: undefined }, MOST_VALID_HOURS);
    if (!this.#source) {
      const problem = "These features do not say which encoder and layer made them";
      const cure = "To record them, give --encoder and --layer.";
      this.observer.warn(`${problem}, so --model will not take the result. ${cure}`);
    }
    const origin = originOf(this.#source?.recipe, this.#source?.address);
    return { frames: this.frames, trainingLengths, origin, setAside: this.#setAside };
  }

  /** Divides the features of several layers. Those of one layer pass as they are. */
  async *eachLayer(data: TrainingData): AsyncGenerator<TrainingData> {
    const model = this.#model;
    if (!model?.encoder.eachLayer) return yield data;
    for (const [index, alone] of layersOf(model).entries()) {
      const { layer, width = 0 } = alone.encoder;
      const recipe = await recipeOf(alone);
      await remember(recipe.fingerprint, model.modelPaths);
      const frames = await data.frames.columns(index * width, width);
      try {
        yield { ...data, frames, layer, origin: originOf(recipe, model.modelPaths.encoder) };
      } finally {
        frames.close();
      }
    }
  }

  async #add(inputs: string[], corpus: JobCorpusOptions, hours: number): Promise<void> {
    const splits = [corpus.split ?? []].flat();
    const audio: string[] = [];
    for (const input of inputs) {
      const dumps = await dumpsIn(input, splits);
      if (dumps.length === 0) audio.push(input);
      else if ((corpus.limit ?? corpus.minDuration ?? corpus.maxDuration ?? corpus.where) !== undefined) {
        const reason = "--limit, --where and the durations select audio only";
        this.observer.warn(`${input} holds features, which are used whole: ${reason}.`);
      }
      for (const dump of dumps) {
        const recipe = await addDump(this.frames, dump, splits);
        if (recipe) this.#requireSameFeatures(recipe, dump, (await recall(recipe.fingerprint)).encoder);
      }
    }
    if (audio.length > 0) await this.#encode(audio, corpus, hours);
  }

  async #encoderRecipe(): Promise<Recipe> {
    if (this.#recipe) return this.#recipe;
    const { download: onProgress, inform } = this.observer;
    const model = await resolveModel(this.request.tokenizer, {
      only: "encoder",
      onProgress,
      signal: this.observer.signal,
      inform: inform.bind(this.observer),
    });
    if (model.codec) {
      throw usageError(`${model.encoder.path} is a codec, with codebooks of its own. Name an encoder.`);
    }
    this.#recipe = await recipeOf(model);
    this.#model = model;
    await remember(this.#recipe.fingerprint, model.modelPaths);
    this.#requireSameFeatures(this.#recipe, model.encoder.path, model.modelPaths.encoder);
    return this.#recipe;
  }

  #requireSameFeatures(recipe: Recipe, of: string, address: string | undefined): void {
    if (recipe.layers && !this.request.tokenizer.layers) {
      const cure = `Fit k-means to each with --layers ${recipe.layers}, beside --encoder or --model.`;
      throw usageError(`${of} is of several layers side by side. ${cure}`);
    }
    this.#source ??= { recipe, of, address };
    const differences = featureDifferences(this.#source.recipe, recipe, ["for the first", "for the second"]);
    if (differences.length === 0) return;
    const problem = `${this.#source.of} and ${of} are not of the same features: ${differences.slice(0, 3).join("; ")}.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Train on one encoder and layer.`);
  }

  async #encode(inputs: string[], corpus: JobCorpusOptions, hours: number): Promise<void> {
    const { tokenizer, seed } = this.request;
    // Whole recordings are sampled, and only those are cut. The filters that concern segments wait for that.
    const segmenting = segmentingOf(corpus);
    const ofRecordings = segmenting
      ? { ...corpus, ...UNCUT, minDuration: undefined, maxDuration: undefined, where: whereOfRecordings(corpus) }
      : corpus;
    const listing = listCorpus(inputs, {
      ...ofRecordings,
      onDownload: this.observer.download,
      onWait: this.observer.warn,
      signal: this.observer.signal,
    });
    const whole = await estimateHours(listing);
    if (whole > hours)
      this.observer.inform(`Taking about ${hours} of some ${whole.toPrecision(3)} hours, at random. See --hours.`);
    const from = (all: AsyncIterable<Utterance>) => sampleOf(all, hours / whole, seed);

    // The file is named by a hash of the recipe and the utterances, so a later run can tell whether to reuse it.
    const content = createHash("sha256").update((await this.#encoderRecipe()).fingerprint);
    if (segmenting) content.update(JSON.stringify([segmenting, corpus.minDuration, corpus.maxDuration, corpus.where]));
    const stamper = new Stamper();
    let count = 0;
    for await (const utterance of from(listing)) {
      content.update(stamper.stamp(utterance).stamp);
      count++;
    }
    if (count === 0) return;
    const stem = join(this.folder, content.digest("hex").slice(0, 16));
    const out = `${stem}.npy`;
    if (existsSync(out)) this.observer.inform(`Using the features that an earlier run left in ${this.folder}.`);
    else {
      const job = { task: "features", inputs, corpus, tokenizer, out, select: { from, count } } as const;
      const { tally } = await runCorpusJob(job, this.observer).finally(() => this.observer.stop());
      this.observer.summarize(tally, []);
    }
    // The features stay on the disk for the next run.
    onAbort(this.observer.signal, () => this.observer.saving?.(Promise.resolve(true)));
    const file = await FrameFile.open(out);
    for await (const { start, length } of readSpans(stem, file)) {
      if (length === 0) this.#setAside++;
      await this.frames.add(file, start, length);
    }
  }
}
