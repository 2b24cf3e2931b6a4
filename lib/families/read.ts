// Finds out which family a file or folder belongs to, and has that family read it.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { quote, SpeechError } from "../core/index.js";
import { openContainer } from "../io/container.js";
import { PyObject } from "../io/pickle/python.js";
import { invalid, unsupported } from "../io/problems.js";
import { statIfPresent } from "../io/source.js";
import { HuggingFaceModel } from "./common/huggingface.js";
import { bareWeights, readShardsIncluding } from "./common/huggingface-folder.js";
import { asModelError } from "./common/refusals.js";
import type { Checkpoint, Family, Parts, Role, Wanted } from "./family.js";
import { FAMILIES } from "./table.js";

const HOW_TO_GIVE: Record<Role, string> = {
  encoder: "Give it as --encoder, with a --layer, and for tokens a --quantizer",
  quantizer: "Give it as --quantizer, beside the --encoder that it was trained on",
  codec: "Give it as --codec",
};

/** A model was given in the place of another kind, such as an encoder as a codec. */
export class WrongRole extends SpeechError {}

/**
 * Describes a model, without reading its weights or running anything in it.
 * @throws {@link SpeechError} with a `MODEL_` code, `LAYER_OUT_OF_RANGE` or `INVALID_ARGUMENT`.
 */
export async function readModel<Its extends Role>(role: Its, path: string, wanted: Wanted = {}): Promise<Parts[Its]> {
  return openCheckpoint(path, role)
    .then((checkpoint) => readAs(role, checkpoint, wanted))
    .catch(asModelError);
}

/** Whether a file or folder holds an encoder, a quantizer or a codec. It throws if it holds none that we know. */
export async function roleOf(path: string): Promise<Role> {
  const checkpoint = await openCheckpoint(path).catch(asModelError);
  const family = await familyOf(checkpoint).catch(asModelError);
  return family?.role ?? asModelError(unknownModel(checkpoint));
}

/**
 * Throws what `readModel` would, as far as the folder's configs show it. The weights need not be there yet.
 * @param name - How messages name the model.
 */
export async function checkConfig(role: Role, folder: string, name: string, wanted: Wanted): Promise<void> {
  const reachedWeights = new Error("The configs are sound.");
  try {
    const model = await HuggingFaceModel.open(folder, { path: name, read: () => Promise.reject(reachedWeights) });
    await readAs(role, { path: name, weights: new Map(), model }, wanted);
  } catch (error) {
    if (error === reachedWeights) return;
    // The user named the model, and has never seen the folder in the cache.
    if (error instanceof SpeechError) error.message = error.message.replace(folder, name);
    asModelError(error);
  }
}

async function readAs<Its extends Role>(role: Its, checkpoint: Checkpoint, wanted: Wanted): Promise<Parts[Its]> {
  const { path } = checkpoint;
  const family = await familyOf(checkpoint, role);
  if (!family) throw unknownModel(checkpoint, role);
  if (family.role !== role) {
    const problem = `${path} is ${withArticle(family.role)} (${family.title}), not ${withArticle(role)}.`;
    // Programs that were written against release 0.1.0 expect these two codes.
    const code = role === "codec" ? "MODEL_UNSUPPORTED" : "MODEL_MISMATCH";
    throw new WrongRole(code, `${problem} ${HOW_TO_GIVE[family.role]}.`);
  }
  if (wanted.config !== undefined && !family.takesConfig) {
    const problem = `${path} (${family.title}) takes no config, so ${wanted.config} cannot apply.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Leave --quantizer-config out.`);
  }
  return (family as Family<Its>).read(checkpoint, wanted);
}

/** A file may pass for two kinds, as an export that says nothing of itself does. The wanted role then wins. */
async function familyOf(checkpoint: Checkpoint, role?: Role): Promise<Family | undefined> {
  for (const family of FAMILIES.toSorted((a, b) => Number(b.role === role) - Number(a.role === role))) {
    if (await family.recognises(checkpoint)) return family;
  }
  return undefined;
}

async function openCheckpoint(given: string, role?: Role): Promise<Checkpoint> {
  // Links are left as they are: in the Hub's cache, a file's siblings lie beside the link and not beside its target.
  const path = resolve(given);
  const stats = await statIfPresent(path);
  if (stats?.isDirectory()) return { path, weights: new Map(), model: await HuggingFaceModel.open(path) };
  const folder = dirname(path);
  if (stats && /^config\.json$|\.index\.json$/.test(basename(path))) return openCheckpoint(folder, role);

  const container = await openContainer(path);
  const root = container.kind === "torch" ? container.root : undefined;
  const file = { path, container, root, weights: bareWeights(path, container) };
  if (file.weights.size === 0 || (await familyOf(file))) return file;
  // Weights that no family knows by themselves need the config beside them. No quantizer has such a config.
  if (role === "quantizer" && !existsSync(join(folder, "config.json"))) return file;
  const read = async () => (await readShardsIncluding(folder, basename(path))) ?? file.weights;
  return { ...file, model: await HuggingFaceModel.open(folder, { path, read }) };
}

/** The advice names what is supported and no other flag, since no flag would take this file. */
function unknownModel({ path, container, weights, model }: Checkpoint, role?: Role): SpeechError {
  const roles = role && !model ? [role] : (Object.keys(HOW_TO_GIVE) as Role[]);
  const titles = (each: Role) => FAMILIES.filter((family) => family.role === each).map(({ title }) => title);
  const cure = roles.map((each) => `The ${each}s that it runs are: ${titles(each).join("; ")}`).join(". ");
  if (model) return unsupported(model.config.path, `a ${quote(model.config.text("model_type"))} model`, cure);
  if (container?.kind === "onnx") return unsupported(path, "an ONNX graph other than S3Tokenizer's", cure);
  if (container?.kind === "npz") {
    const cure = "Save k-means centres alone with numpy.save; statistics go to --stats";
    return unsupported(path, "NumPy arrays in an .npz", cure);
  }
  const pickled = container?.kind === "pickle" ? container.pickled.root : undefined;
  const kind = weights.size > 0 ? "weights of an unknown kind" : "data of an unknown kind";
  const what = pickled instanceof PyObject ? `a pickled ${quote(pickled.type)}` : kind;
  if (role !== "encoder") return unsupported(path, what, cure);
  const problem = `holds ${what}, and neither a checkpoint with a config nor a state dict`;
  return invalid(path, problem, "Check that it is the encoder's file");
}

const withArticle = (role: Role): string => `${role === "encoder" ? "an" : "a"} ${role}`;
