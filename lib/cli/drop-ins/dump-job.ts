import type { ModelOptions } from "../../core/options.js";
import { openManifest } from "../../corpus/index.js";
import type { Shard } from "../../corpus/shard.js";
import type { EncoderSpec } from "../../engine/spec.js";
import { FileSink } from "../../formats/file-sink.js";
import { npy } from "../../formats/npy.js";
import type { Job } from "../../jobs/job.js";
import { resolveModel } from "../../recipes/resolve.js";
import { describeRows, Spool } from "../../store/index.js";
import type { JobDisplay } from "../job-display.js";
import type { Extras } from "./drop-in.js";

export interface Dump {
  manifest: string;
  shard: Shard;
  model: ModelOptions;
  /** Throws if this is not the kind of encoder that was asked for. */
  checkEncoder?(encoder: EncoderSpec): void;
  /** The .npy. Its .len goes beside it. */
  out: string;
}

/** One shard of a manifest, through an encoder, into a .npy and its .len. */
export function dumpJob(dump: Dump, extras: Extras, log: JobDisplay): Job<"features"> {
  const { manifest, shard, model: options } = dump;
  return {
    task: "features",
    list: () => openManifest(manifest, shard),
    run: extras,
    async model(onProgress) {
      const model = await resolveModel(
        { ...options, precision: extras.precision, device: extras.device },
        { onProgress },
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
