import type { DumpedFeatures } from "../../corpus/dumped-features.js";
import { identityEncoder } from "../../families/identity.js";
import { readModel } from "../../families/read.js";
import { FileSink } from "../../formats/file-sink.js";
import type { Writer } from "../../formats/format.js";
import type { Job } from "../../jobs/job.js";
import { withPrecision } from "../../recipes/precision.js";
import type { JobDisplay } from "../job-display.js";
import type { Extras } from "./drop-in.js";

export interface Labelling {
  features: DumpedFeatures;
  quantizer: string;
  quantizerConfig?: string;
  out: string;
  format: Writer;
}

/** Dumped features, through a quantizer, into one file. */
export function labelJob(labelling: Labelling, extras: Extras, log: JobDisplay): Job<"quantize"> {
  const { features, out, format } = labelling;
  return {
    task: "quantize",
    list: () => features,
    total: features.count,
    run: extras,
    async model() {
      const quantizer = await readModel("quantizer", labelling.quantizer, { config: labelling.quantizerConfig });
      const encoder = identityEncoder(features.width, features.path);
      return withPrecision({ encoder, quantizer, maxChunk: 0, modelPaths: {}, warnings: quantizer.warnings }, extras);
    },
    sink: (layout) => FileSink.at(out, format, { layout, warn: log.warn }),
  };
}
