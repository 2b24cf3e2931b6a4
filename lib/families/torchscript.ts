import { SpeechError, usageError } from "../core/index.js";
import type { EncoderSpec, Layer, ModelSpec } from "../engine/spec.js";
import { Config } from "../io/config.js";
import { member } from "../io/pickle/python.js";
import { invalid, unsupported } from "../io/problems.js";
import { locate, type StoredTensor } from "../io/tensor.js";
import { readJson } from "../io/text.js";
import { torchTensor } from "../io/torch/tensors.js";
import type { TorchZip } from "../io/torch/zip.js";
import { MODEL_LIMITS } from "./common/refusals.js";
import type { Checkpoint, Family, Role } from "./family.js";

const DESCRIPTION = "speechtok.json";
const EXPORTER = "models/export_torchscript.py";

export const torchScriptEncoder: Family<"encoder"> = {
  name: "torchscript",
  role: "encoder",
  title: "a TorchScript export",
  recognises: async (checkpoint) => (await rolesOf(checkpoint)).includes("encoder"),
  read: (checkpoint, { layer }) => readEncoder(archiveOf(checkpoint) as TorchZip, layer),
  isProgram: true,
  precisions: {
    allowed: ["fp32", "bf16x3"],
    onGpu: ["fp16", "bf16"],
    reason: "unlike the checkpoint that it was made from, it does not show which of its layers can bear fewer bits",
  },
};

export const torchScriptQuantizer: Family<"quantizer"> = {
  name: "torchscript",
  role: "quantizer",
  title: "a TorchScript export",
  recognises: async (checkpoint) => (await rolesOf(checkpoint)).includes("quantizer"),
  read: (checkpoint) => readQuantizer(archiveOf(checkpoint) as TorchZip),
};

function archiveOf({ container }: Checkpoint): TorchZip | undefined {
  return container?.kind === "torchscript" ? container.archive : undefined;
}

/** An export with the marks of both roles, or of neither, is taken for what it was given as. */
async function rolesOf(checkpoint: Checkpoint): Promise<Role[]> {
  const archive = archiveOf(checkpoint);
  if (!archive) return [];
  const description = await readDescription(archive);
  const isEncoder = ["hop", "minSamples"].some((field) => description?.has(field));
  const isQuantizer = (await findCodebook(archive)) !== undefined;
  return isEncoder === isQuantizer ? ["encoder", "quantizer"] : [isEncoder ? "encoder" : "quantizer"];
}

async function readEncoder(archive: TorchZip, chosenLayer: Layer | undefined): Promise<EncoderSpec> {
  const { path } = archive;
  const description = await readDescription(archive);
  if (!description) {
    const cure = `Export it with ${EXPORTER}, or save it with that extra file, giving sampleRate, hop, minSamples and normalize`;
    throw invalid(path, `is a TorchScript module without ${DESCRIPTION}`, cure);
  }
  const settings = {
    sampleRate: description.integer("sampleRate"),
    hop: description.integer("hop"),
    minSamples: description.integer("minSamples"),
    normalize: description.boolean("normalize"),
    normalizeEps: description.epsilon("normalizeEps", 1e-5),
  };
  const layer = agreeOnLayer(path, description, chosenLayer);
  return { family: "torchscript", settings, tensors: {}, path, isProgram: true, warnings: [], layer };
}

async function readQuantizer(archive: TorchZip): Promise<ModelSpec> {
  const { path } = archive;
  const description = (await readDescription(archive)) ?? Config.of(path, {});
  const codebook = await findCodebook(archive);
  if (!codebook || (codebook.shape.length !== 2 && codebook.shape.length !== 3)) {
    const cause =
      "is a TorchScript module without a `codebook` buffer of shape [codes, width] or [stages, codes, width]";
    throw invalid(path, cause, `Export it with ${EXPORTER}, or register that buffer and keep it when freezing`);
  }
  await locate(path, "codebook", codebook);
  const settings = {
    context: description.integer("context", -1, { min: -1 }),
    stride: description.integer("stride", 1),
  };
  return { family: "torchscript", settings, tensors: {}, path, isProgram: true, warnings: [] };
}

async function readDescription(archive: TorchZip): Promise<Config | undefined> {
  const record = await archive.record(`extra/${DESCRIPTION}`);
  if (!record) return undefined;
  const description = Config.of(`${DESCRIPTION} in ${archive.path}`, await readJson(record, DESCRIPTION));
  const version = description.integer("version", 1);
  if (version !== 1)
    throw unsupported(archive.path, `an export of version ${version}`, "Update speechtok, or export it again");
  return description;
}

async function findCodebook(archive: TorchZip): Promise<StoredTensor | undefined> {
  return torchTensor(archive.path, member(await archive.load(), "codebook"));
}

function agreeOnLayer(path: string, description: Config, chosen: Layer | undefined): Layer {
  if (chosen === "final") {
    if (!description.has("layer")) return chosen;
    const problem = `${path} is an export of layer ${description.integer("layer")}, not of the final output.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Leave --layer out, or use the original checkpoint.`);
  }
  if (chosen !== undefined && chosen < 1) {
    throw new SpeechError("LAYER_OUT_OF_RANGE", `${path} has no layer ${chosen}: layers are counted from 1.`);
  }
  if (chosen === undefined && !description.has("layer")) {
    throw usageError(`${path} does not say which layer it gives. State it with --layer.`);
  }
  const exported = description.integer("layer", chosen, { max: MODEL_LIMITS.repeats });
  if (chosen !== undefined && chosen !== exported) {
    const cure = `Leave --layer out, or export layer ${chosen}`;
    throw new SpeechError("MODEL_MISMATCH", `${path} is an export of layer ${exported}, not ${chosen}. ${cure}.`);
  }
  return exported;
}
