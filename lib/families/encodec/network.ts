import { quote, type SpeechError } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import type { Config } from "../../io/config.js";
import { unsupported } from "../../io/problems.js";
import type { Weights } from "../../io/tensor.js";
import { requireCodebooks } from "../common/codec.js";
import { type Seanet, type SeanetNaming, type Side, takeSeanet } from "../common/seanet.js";
import { Selection } from "../common/selection.js";
import type { Codec } from "../family.js";

export interface EncodecCheckpoint {
  path: string;
  sampleRate: number;
  /** Read on demand: a decoder that we can't run must not stand in the way of codes. */
  network(side: Side): Seanet;
  codebookSize: number;
  codebooks: number;
  /** What the original uses unless told otherwise. */
  defaultCodebooks: number;
  weights: Weights;
  naming: SeanetNaming & { codebook(index: number): string };
}

export function unsupportedCodec(config: Config, what: string): SpeechError {
  const cure =
    "Use a mono EnCodec with weight norm that does not rescale its input, such as VoiceCraft's or the 24 kHz model";
  return unsupported(config.path, `an EnCodec with ${what}`, cure);
}

export async function encodecSpec(checkpoint: EncodecCheckpoint, wanted: number | undefined): Promise<Codec> {
  const { path, codebooks: available, codebookSize, defaultCodebooks } = checkpoint;
  const codebooks = wanted ?? defaultCodebooks;
  requireCodebooks(path, codebooks, available);
  const width = checkpoint.network("encoder").latentWidth;
  const encoder = await sideSpec(checkpoint, "encoder");
  const selection = new Selection(path, checkpoint.weights);
  takeCodebooks(selection, checkpoint, codebooks, width);
  const choice = `Using ${codebooks} of the ${available} codebooks of ${path}, as transformers does. Choose with --codebooks.`;
  const warnings = wanted === undefined && codebooks < available ? [choice] : [];
  return {
    encoder: { ...encoder, width, layer: "final" },
    quantizer: { family: "kmeans", settings: {}, tensors: await selection.locate(), path, width, warnings },
    codebooks,
    readDecoder: async () => ({ ...(await sideSpec(checkpoint, "decoder")), codebooks: available, codebookSize }),
  };
}

function takeCodebooks(
  selection: Selection,
  { naming, codebookSize }: EncodecCheckpoint,
  count: number,
  width: number,
): void {
  for (let index = 0; index < count; index++)
    selection.take(`codebook.${index}`, naming.codebook(index), [codebookSize, width]);
}

async function sideSpec(checkpoint: EncodecCheckpoint, side: Side): Promise<ModelSpec> {
  const { path, sampleRate } = checkpoint;
  const net = checkpoint.network(side);
  if (net.padding !== "constant" && net.padding !== "reflect") {
    const cure = "Use one with constant or reflect padding";
    throw unsupported(path, `an EnCodec with ${quote(net.padding)} padding`, cure);
  }
  const selection = new Selection(path, checkpoint.weights);
  const { strides, dilations } = takeSeanet(selection, checkpoint.naming, side, net);
  if (side === "decoder") takeCodebooks(selection, checkpoint, checkpoint.codebooks, net.latentWidth);

  const { lstmLayers, causal, padding, trimRight } = net;
  const trimming = side === "decoder" && { trimRight };
  const settings = { sampleRate, strides, dilations, lstmLayers, causal, padding, ...trimming };
  return { family: "encodec", settings, tensors: await selection.locate(), path, warnings: [] };
}
