// An export of either kind, TorchScript or torch.export, behind one interface.

import { quote } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import { Config } from "../../io/config.js";
import { member } from "../../io/pickle/python.js";
import { invalid, unsupported } from "../../io/problems.js";
import type { Pt2Archive } from "../../io/pt2/archive.js";
import { type ExportedProgram, readProgram } from "../../io/pt2/program.js";
import type { StoredTensor } from "../../io/tensor.js";
import { readJson } from "../../io/text.js";
import { torchTensor } from "../../io/torch/tensors.js";
import type { TorchZip } from "../../io/torch/zip.js";
import type { Checkpoint } from "../family.js";

export const DESCRIPTION = "speechtok.json";
const FIELDS = "version sampleRate hop minSamples normalize normalizeEps layer codebookSize context stride".split(" ");

export interface Export {
  path: string;
  /** How messages name its kind. */
  kind: string;
  /** Its speechtok.json, if it has one. */
  description: Config | undefined;
  warnings: string[];
  codebook(): Promise<StoredTensor | undefined>;
  /** @param inputAxes - The names of the axes that its input must have, of which the last is the length. */
  read(inputAxes: string[]): Promise<{ spec: ModelSpec; shapes?: Pick<ExportedProgram, "input" | "output"> }>;
}

export async function openExport({ container }: Checkpoint): Promise<Export | undefined> {
  if (container?.kind === "torchscript") return torchScript(container.archive);
  return container?.kind === "pt2" ? torchExport(container.archive) : undefined;
}

async function torchScript(archive: TorchZip): Promise<Export> {
  const { path } = archive;
  return {
    path,
    kind: "a TorchScript module",
    ...(await readDescription(archive)),
    codebook: async () => torchTensor(path, member(await archive.load(), "codebook")),
    read: async () => ({
      spec: { family: "torchscript", settings: {}, tensors: {}, path, isProgram: true, warnings: [] },
    }),
  };
}

async function torchExport(archive: Pt2Archive): Promise<Export> {
  const { path } = archive;
  return {
    path,
    kind: "a torch.export program",
    ...(await readDescription(archive)),
    codebook: async () => ((await archive.has("codebook")) ? archive.tensor("codebook") : undefined),
    async read(inputAxes) {
      const { graph, tensors, input, output } = await readProgram(archive);
      const [batch, length] = [input.axes[0], input.axes.at(-1)];
      const fits = input.dtype === "float32" && input.axes.length === inputAxes.length;
      if (!fits || !batch || !length) {
        const found = input.axes.map(({ least, most }) => (least === most ? least : "any"));
        const cause = `takes ${input.dtype} [${found.join(", ")}], and not float32 [${inputAxes.join(", ")}]`;
        throw invalid(path, cause, "Wrap the model in a module whose forward takes that, and export again");
      }
      if (batch.least > 1 || batch.most < 1) {
        const cure = "Export it with the batch and the length in dynamic_shapes, or with an example of one clip";
        throw invalid(path, `takes only batches of ${batch.least}${batch.most > batch.least ? " or more" : ""}`, cure);
      }
      const settings = {
        leastLength: length.least,
        ...(length.most < Infinity && { mostLength: length.most }),
        mostBatch: Math.min(batch.most, 2 ** 16),
      };
      return {
        spec: { family: "torch-export", settings, tensors, graph, path, warnings: [] },
        shapes: { input, output },
      };
    },
  };
}

async function readDescription(archive: TorchZip | Pt2Archive): Promise<Pick<Export, "description" | "warnings">> {
  const record = await archive.record(`extra/${DESCRIPTION}`);
  if (!record) return { description: undefined, warnings: [] };
  const fields = await readJson(record, DESCRIPTION);
  const description = Config.of(`${DESCRIPTION} in ${archive.path}`, fields);
  const version = description.integer("version", 1);
  if (version !== 1) {
    throw unsupported(archive.path, `an export of version ${version}`, "Update speechtok, or export it again");
  }
  const unknown = Object.keys(fields).filter((field) => !FIELDS.includes(field));
  const ignored = `${description.path} has ${quote(unknown.join(", "))}, which is ignored. Its fields are: ${FIELDS.join(", ")}.`;
  return { description, warnings: unknown.length > 0 ? [ignored] : [] };
}
