// An export of either kind, TorchScript or torch.export, behind one interface.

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

export interface Export {
  path: string;
  /** How messages name its kind. */
  kind: string;
  /** Its speechtok.json, if it has one. */
  description: Config | undefined;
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
    description: await readDescription(archive),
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
    description: await readDescription(archive),
    codebook: async () => ((await archive.has("codebook")) ? archive.tensor("codebook") : undefined),
    async read(inputAxes) {
      const { graph, tensors, input, output } = await readProgram(archive);
      const [batch, length] = [input.axes[0], input.axes.at(-1)];
      const fits = input.dtype === "float32" && input.axes.length === inputAxes.length;
      if (!fits || !batch || !length || batch.least > 1 || batch.most < 1) {
        const found = input.axes.map(({ least, most }) => (least === most ? least : "any"));
        const cause = `takes ${input.dtype} [${found.join(", ")}], and not float32 [${inputAxes.join(", ")}]`;
        throw invalid(path, cause, "Wrap the model in a module whose forward takes that, and export again");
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

async function readDescription(archive: TorchZip | Pt2Archive): Promise<Config | undefined> {
  const record = await archive.record(`extra/${DESCRIPTION}`);
  if (!record) return undefined;
  const description = Config.of(`${DESCRIPTION} in ${archive.path}`, await readJson(record, DESCRIPTION));
  const version = description.integer("version", 1);
  if (version !== 1) {
    throw unsupported(archive.path, `an export of version ${version}`, "Update speechtok, or export it again");
  }
  return description;
}
