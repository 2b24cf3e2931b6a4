import { join } from "node:path";
import { isJsonObject, type JsonObject, quote, SpeechError } from "../../core/index.js";
import { type Container, openContainer, refuseFailedDownload } from "../../io/container.js";
import { invalid, overLimit } from "../../io/problems.js";
import { ByteSource, statIfPresent } from "../../io/source.js";
import type { StoredTensor, Weights } from "../../io/tensor.js";
import { readJson } from "../../io/text.js";
import { stateDict } from "../../io/torch/tensors.js";
import { WEIGHT_FILES } from "../../net/hub/models.js";
import { MODEL_LIMITS } from "./refusals.js";

const INDEX_SUFFIX = ".index.json";

export async function readJsonIfPresent(path: string): Promise<JsonObject | undefined> {
  if (!(await statIfPresent(path))) return undefined;
  const file = await ByteSource.ofFile(path);
  await refuseFailedDownload(file);
  return readJson(file);
}

/** The weights of a folder that `save_pretrained` wrote, in one file or in shards. */
export async function readFolderWeights(folder: string): Promise<Weights> {
  for (const name of WEIGHT_FILES) {
    if (!name.endsWith(INDEX_SUFFIX)) {
      if (await statIfPresent(join(folder, name))) return readWeightsFile(join(folder, name));
      continue;
    }
    const shards = await readIndex(folder, name);
    if (shards) return readShards(folder, shards);
  }
  const cure = "Download the PyTorch weights too, or name the weights file itself";
  throw new SpeechError("MODEL_NOT_FOUND", `${folder} has none of ${WEIGHT_FILES.join(", ")}. ${cure}.`);
}

/** The weights of all the shards, if an index in the folder lists `name` as one. */
export async function readShardsIncluding(folder: string, name: string): Promise<Weights | undefined> {
  if (WEIGHT_FILES.includes(name)) return undefined;
  for (const index of WEIGHT_FILES.filter((file) => file.endsWith(INDEX_SUFFIX))) {
    const shards = await readIndex(folder, index);
    if (shards?.has(name)) return readShards(folder, shards);
  }
  return undefined;
}

/** The tensors of a file that holds nothing but a state dict. */
export function bareWeights(path: string, container: Container): Weights {
  if (container.kind === "safetensors") return container.weights;
  return container.kind === "torch" ? stateDict(path, container.root) : new Map();
}

async function readWeightsFile(path: string): Promise<Weights> {
  const weights = bareWeights(path, await openContainer(path));
  if (weights.size === 0) throw invalid(path, "holds no state dict", "Use the file that save_pretrained wrote");
  return weights;
}

/** The names of the shards, each checked to be a file of the folder before any is opened. */
async function readIndex(folder: string, name: string): Promise<Set<string> | undefined> {
  const path = join(folder, name);
  const index = await readJsonIfPresent(path);
  if (!index) return undefined;
  if (!isJsonObject(index.weight_map)) throw invalid(path, "has no weight_map", "Download it again");
  const shards = new Set<string>();
  for (const shard of Object.values(index.weight_map)) {
    if (typeof shard !== "string")
      throw invalid(path, "has a weight_map that is not of file names", "Download it again");
    if (/[/\\:\0]|^\.{0,2}$/.test(shard)) {
      const cause = `names ${quote(shard)}, which is not a file of its own folder, and a path in a checkpoint is never opened`;
      throw invalid(path, cause, "Put the shards beside the index and list them by name alone");
    }
    if (shards.add(shard).size > MODEL_LIMITS.shards) throw overLimit(path, "shards", MODEL_LIMITS.shards);
  }
  return shards;
}

async function readShards(folder: string, shards: Set<string>): Promise<Weights> {
  const weights = new Map<string, StoredTensor>();
  for (const shard of shards) {
    const path = join(folder, shard);
    if (!(await statIfPresent(path))) throw invalid(folder, `lacks the shard ${quote(shard)}`, "Download it again");
    for (const [key, tensor] of await readWeightsFile(path)) weights.set(key, tensor);
  }
  return weights;
}
