// `voicecraft` as work for a job array.

import { indicesBelow } from "../../core/index.js";
import {
  checkVoicecraftJob,
  countVoicecraftCorpus,
  mergeKeyOf,
  shardsOf,
  type VoicecraftJob,
} from "../voicecraft/job.js";
import { readMerge } from "../voicecraft/shards.js";
import { Tree } from "../voicecraft/tree.js";
import type { Work } from "./submission.js";

export function voicecraftWork(job: VoicecraftJob, count: number): Work {
  const merge = () => readMerge(new Tree(job.root));
  return {
    check: (observer) => checkVoicecraftJob(job, observer),
    async unfinished() {
      const left = await shardsOf(job, count).unfinished();
      // If all shards finished but were not merged, any of their records could be the cause, so all run again.
      return left.length > 0 || (await merge())?.key === mergeKeyOf(job, count) ? left : indicesBelow(count);
    },
    anySetAside: async () => (await merge())?.anySetAside === true,
    outgrown: async () => (await countVoicecraftCorpus(job)) !== (await merge())?.total,
  };
}
