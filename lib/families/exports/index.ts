// Models that were exported from PyTorch: an encoder, a quantizer, or a whole tokenizer.

import { SpeechError, usageError } from "../../core/index.js";
import type { EncoderSpec, Layer, ModelSpec } from "../../engine/spec.js";
import { Config } from "../../io/config.js";
import { invalid } from "../../io/problems.js";
import { locate } from "../../io/tensor.js";
import { requireCodebooks } from "../common/codec.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import type { Checkpoint, Codec, Family, Parts, Role, Wanted } from "../family.js";
import { DESCRIPTION, type Export, openExport } from "./export.js";

/** The default for --max-chunk of a whole tokenizer, as for an encoder at 16 kHz. */
const CHUNK_SECONDS = 100;

function familyOf<Its extends Role>(
  role: Its,
  { name, title, container }: { name: string; title: string; container?: string },
  read: (exported: Export, wanted: Wanted) => Promise<Parts[Its]>,
): Family<Its> {
  return {
    name,
    role,
    title,
    isExport: true,
    recognises: async (checkpoint) =>
      (!container || checkpoint.container?.kind === container) && (await rolesOf(checkpoint)).includes(role),
    async read(checkpoint, wanted) {
      const exported = (await openExport(checkpoint)) as Export;
      const part = await read(exported, wanted);
      const described: Parts[Role] = part;
      ("encoder" in described ? described.encoder : described).warnings.push(...exported.warnings);
      return part;
    },
  };
}

const KINDS = [
  { name: "torchscript", title: "a TorchScript export", container: "torchscript" },
  { name: "torch-export", title: "a .pt2 export", container: "pt2" },
];

export const exportedEncoders = KINDS.map((kind) => familyOf("encoder", kind, readEncoder));
export const exportedQuantizers = KINDS.map((kind) => familyOf("quantizer", kind, readQuantizer));
export const exportedCodec: Family<"codec"> = {
  ...familyOf("codec", { name: "exported-codec", title: "an export of a whole tokenizer" }, readCodec),
};

/** An export with the marks of several roles, or of none, is taken for what it was given as. */
async function rolesOf(checkpoint: Checkpoint): Promise<Role[]> {
  const exported = await openExport(checkpoint);
  if (!exported) return [];
  const has = (field: string) => exported.description?.has(field) === true;
  const takesAudio = has("hop") || has("minSamples");
  const isQuantizer = (await exported.codebook()) !== undefined;
  if (!takesAudio) return isQuantizer ? ["quantizer"] : ["encoder", "quantizer", "codec"];
  const roles: Role[] =
    has("layer") === has("codebookSize") ? ["encoder", "codec"] : [has("layer") ? "encoder" : "codec"];
  return isQuantizer ? [...roles, "quantizer"] : roles;
}

function describedAs({ path, kind, description }: Export, fields: string): Config {
  if (description) return description;
  throw invalid(path, `is ${kind} without ${DESCRIPTION}`, `Save it with that extra file, giving ${fields}`);
}

function audioSettings(description: Config, normalize?: boolean): ModelSpec["settings"] {
  return {
    sampleRate: description.integer("sampleRate"),
    hop: description.integer("hop"),
    minSamples: description.integer("minSamples"),
    normalize: description.boolean("normalize", normalize),
    normalizeEps: description.epsilon("normalizeEps", 1e-5),
  };
}

function extended(spec: ModelSpec, settings: ModelSpec["settings"], width: number | undefined): ModelSpec {
  const sized: Record<string, number> = width === undefined ? {} : { width };
  return { ...spec, ...sized, settings: { ...settings, ...spec.settings, ...sized } };
}

/** The fixed size of one axis of a .pt2's output, which must have this form. */
function outputSize(
  path: string,
  output: { dtype?: string; sizes: (number | undefined)[] },
  form: string,
  axis: number,
): number {
  const size = output.sizes[axis];
  const isInteger = /int/.test(output.dtype ?? "");
  if (size && output.sizes.length === 3 && isInteger === form.startsWith("integer")) return size;
  const cause = `returns ${output.dtype} [${output.sizes.map((each) => each ?? "any").join(", ")}], and not ${form}`;
  throw invalid(path, cause, "Wrap the model in a module whose forward returns that, and export again");
}

async function readEncoder(exported: Export, wanted: Wanted): Promise<EncoderSpec> {
  const { path } = exported;
  const description = describedAs(exported, "sampleRate, hop, minSamples and normalize");
  const settings = audioSettings(description);
  const layer = agreeOnLayer(path, description, wanted.layer);
  const { spec, shapes } = await exported.read(["1", "samples"]);
  return {
    ...extended(spec, settings, shapes && outputSize(path, shapes.output, "float [1, frames, width]", 2)),
    layer,
  };
}

async function readQuantizer(exported: Export): Promise<ModelSpec> {
  const { path, kind, description = Config.of(path, {}) } = exported;
  const codebook = await exported.codebook();
  if (!codebook || (codebook.shape.length !== 2 && codebook.shape.length !== 3)) {
    const cause = `is ${kind} without a \`codebook\` buffer of shape [codes, width] or [stages, codes, width]`;
    throw invalid(path, cause, "Register that buffer, keep it if you freeze the module, and export again");
  }
  const located = await locate(path, "codebook", codebook);
  const settings = {
    context: description.integer("context", -1, { min: -1 }),
    stride: description.integer("stride", 1),
  };
  const { spec, shapes } = await exported.read(["1", "width", "frames"]);
  if (!shapes) return extended(spec, settings, undefined);
  const codeWidth = outputSize(path, shapes.output, "float [1, code width, tokens]", 1);
  const width = shapes.input.axes[1];
  if (codeWidth !== codebook.shape.at(-1) || !width || width.least !== width.most) {
    const cause = `does not map frames of one width to the width of its codes, which is ${codebook.shape.at(-1)}`;
    throw invalid(
      path,
      cause,
      "Check the order of its axes, make only the batch and the frames dynamic, and export again",
    );
  }
  return { ...extended(spec, settings, width.most), tensors: { ...spec.tensors, codebook: located } };
}

async function readCodec(exported: Export, wanted: Wanted): Promise<Codec> {
  const { path } = exported;
  const description = describedAs(exported, "sampleRate, hop, minSamples and codebookSize");
  const codebookSize = description.integer("codebookSize");
  const settings = { ...audioSettings(description, false), codebookSize };
  const { spec, shapes } = await exported.read(["1", "samples"]);
  const available = shapes && outputSize(path, shapes.output, "integer [1, codebooks, frames]", 1);
  if (available) requireCodebooks(path, wanted.codebooks, available);
  const codebooks = wanted.codebooks ?? available;
  const hop = description.integer("hop");
  const family = exportedCodec.name;
  return {
    encoder: { ...extended(spec, settings, available), family, layer: "final" },
    quantizer: { family, settings: { codebookSize, ...(codebooks && { codebooks }) }, tensors: {}, path, warnings: [] },
    codebooks,
    maxChunk: Math.ceil((CHUNK_SECONDS * description.integer("sampleRate")) / hop) * hop,
  };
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
