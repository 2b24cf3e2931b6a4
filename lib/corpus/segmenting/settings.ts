import { z } from "zod";
import { type CorpusOptions, usageError } from "../../core/index.js";
import { VAD } from "../../setup/vad-weights.js";

export const segmentingSchema = z.discriminatedUnion("by", [
  z.object({
    by: z.literal("vad"),
    model: z.string(),
    weights: z.string(),
    maxSegment: z.number(),
    joinPauses: z.number(),
  }),
  z.object({ by: z.literal("length"), seconds: z.number() }),
  z.object({ by: z.literal("subtitles") }),
]);

/** Everything that decides where recordings are cut. It is stored with the results. */
export type Segmenting = z.output<typeof segmentingSchema>;

/** Laid over other options, these list the recordings whole. */
export const UNCUT = { segment: undefined, maxSegment: undefined, joinPauses: undefined };

/** @throws {@link SpeechError} `INVALID_ARGUMENT` */
export function segmentingOf({ segment, maxSegment, joinPauses }: CorpusOptions): Segmenting | undefined {
  if (segment === "vad") {
    return {
      by: "vad",
      model: VAD.name,
      weights: VAD.sha256,
      maxSegment: maxSegment ?? 30,
      joinPauses: joinPauses ?? 1,
    };
  }
  if ((maxSegment ?? joinPauses) !== undefined) {
    throw usageError(`${maxSegment === undefined ? "--join-pauses" : "--max-segment"} needs --segment vad.`);
  }
  if (segment === undefined) return undefined;
  return segment === "subtitles" ? { by: "subtitles" } : { by: "length", seconds: segment };
}

/** The flags that give these settings. */
export function flagsOfSegmenting(how: Segmenting | undefined): string {
  if (!how) return "no --segment";
  if (how.by !== "vad") return `--segment ${how.by === "length" ? how.seconds : how.by}`;
  const model = how.weights === VAD.sha256 ? "" : ` of ${how.model}`;
  return `--segment vad --max-segment ${how.maxSegment} --join-pauses ${how.joinPauses}${model}`;
}
