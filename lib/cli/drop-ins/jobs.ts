import type { ModelOptions } from "../../core/index.js";
import type { DumpedFeatures } from "../../corpus/dumped-features.js";
import { openManifest } from "../../corpus/index.js";
import type { Shard } from "../../corpus/shard.js";
import type { EncoderSpec } from "../../engine/spec.js";
import { identityEncoder } from "../../families/identity.js";
import { readModel } from "../../families/read.js";
import { FileSink } from "../../formats/file-sink.js";
import type { Writer } from "../../formats/format.js";
import { npy } from "../../formats/npy.js";
import type { Job } from "../../jobs/job.js";
import { withPrecision } from "../../recipes/precision.js";
import { resolveModel } from "../../recipes/resolve.js";
import { describeRows, Spool } from "../../store/index.js";
import type { JobDisplay } from "../job-display.js";
import type { Extras } from "./drop-in.js";

export interface Labelling {
  features: DumpedFeatures;
  quantizer: string;
  quantizerConfig?: string;
  out: string;
  format: Writer;
}

/** A job that quantizes dumped features and writes the tokens to one file. */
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

export interface Dump {
  manifest: string;
  shard: Shard;
  model: ModelOptions;
  /** Throws if this is not the kind of encoder that was asked for. */
  checkEncoder?(encoder: EncoderSpec): void;
  /** The path of the .npy. Its .len is written beside it. */
  out: string;
}

/** A job that encodes one shard of a manifest and writes the features to a .npy and its .len. */
export function dumpJob(dump: Dump, extras: Extras, log: JobDisplay): Job<"features"> {
  const { manifest, shard, model: options } = dump;
  return {
    task: "features",
    list: () => openManifest(manifest, shard),
    run: extras,
    async model(how) {
      const { precision, device, threads } = extras;
      const model = await resolveModel(
        { ...options, precision, device, threads },
        { ...how, begun: (model) => Spool.begun(dump.out, model) },
      );
      dump.checkEncoder?.(model.encoder);
      const what = `layer ${options.layer} of ${options.encoder}, max_chunk = ${model.maxChunk}`;
      log.inform(`Dumping ${what}, for rank ${shard.index} of ${shard.count} of ${manifest}.`);
      return model;
    },
    async sink(layout, model, traits) {
      const files = (tag: string) => FileSink.at(dump.out, npy, { layout, tag, warn: log.warn });
      return Spool.open(dump.out, files, { ...(await describeRows(layout, model, traits)), warn: log.warn });
    },
  };
}
