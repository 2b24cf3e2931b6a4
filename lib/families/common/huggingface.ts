import { join } from "node:path";
import { isJsonObject, quote, SpeechError } from "../../core/index.js";
import type { Activation } from "../../engine/spec.js";
import { Config } from "../../io/config.js";
import { invalid } from "../../io/problems.js";
import { under, type Weights } from "../../io/tensor.js";
import { readFolderWeights, readJsonIfPresent } from "./huggingface-folder.js";
import { unsupportedEncoder } from "./refusals.js";

const ACTIVATIONS = new Map<string, Activation>([
  ["gelu", "gelu"],
  ["gelu_python", "gelu"],
  ["gelu_new", "gelu_tanh"],
  ["gelu_fast", "gelu_tanh"],
  ["gelu_accurate", "gelu_tanh"],
  ["gelu_pytorch_tanh", "gelu_tanh"],
  ["relu", "relu"],
  ["swish", "swish"],
  ["silu", "swish"],
]);

/** Weights that stand in for those which the folder would be searched for. */
interface NamedWeights {
  path: string;
  read(): Promise<Weights>;
}

/** A folder that `save_pretrained` wrote, whatever the model in it. */
export class HuggingFaceModel {
  /** The file of the weights if the user named that, and otherwise the folder. */
  readonly path: string;
  /** The config's `model_type`. It is empty if there is none. */
  readonly type: string;

  private constructor(
    readonly folder: string,
    readonly config: Config,
    private readonly named?: NamedWeights,
  ) {
    this.path = named?.path ?? folder;
    this.type = config.text("model_type", "");
  }

  static async open(folder: string, named?: NamedWeights): Promise<HuggingFaceModel> {
    const configPath = join(folder, "config.json");
    const fields = await readJsonIfPresent(configPath);
    if (fields) return new HuggingFaceModel(folder, Config.of(configPath, fields), named);
    const message = named
      ? `${named.path} holds weights with no config, and no config.json lies beside it. Keep the model's whole folder together.`
      : `${folder} has no config.json, so it is not a Hugging Face model. Name the folder that has one, or a checkpoint file.`;
    throw new SpeechError("MODEL_NOT_FOUND", message);
  }

  /**
   * The weights of the part that has `firstKey`, without any prefix such as `hubert.` that a model's head adds. With no
   * key, all the weights as they are.
   */
  async weights(firstKey?: string): Promise<Weights> {
    const weights = await (this.named?.read() ?? readFolderWeights(this.folder));
    if (firstKey === undefined) return weights;
    const [prefix = "", other] = prefixesOf(firstKey, weights);
    if (other === undefined) return under(prefix, weights);
    const cause = `holds several encoders (under ${quote(prefix)} and ${quote(other)})`;
    throw invalid(this.path, cause, "Save the one to use alone");
  }

  async featureExtractor(): Promise<Config | undefined> {
    // transformers 5 saves a processor's feature extractor inside the processor's own file, and looks there first.
    const processorPath = join(this.folder, "processor_config.json");
    const nested = (await readJsonIfPresent(processorPath))?.feature_extractor;
    if (isJsonObject(nested)) return Config.of(processorPath, nested);
    const path = join(this.folder, "preprocessor_config.json");
    const fields = await readJsonIfPresent(path);
    return fields && Config.of(path, fields);
  }
}

/** The prefix of each key that ends in `key`. */
function prefixesOf(key: string, weights: Weights): string[] {
  return [...weights.keys()]
    .filter((name) => name === key || name.endsWith(`.${key}`))
    .map((name) => name.slice(0, -key.length));
}

export function readActivation(config: Config, field: string, fallback = "gelu"): Activation {
  const name = config.text(field, fallback);
  const activation = ACTIVATIONS.get(name);
  if (!activation) throw unsupportedEncoder(config.path, `the activation ${quote(name)} (${field})`);
  return activation;
}
