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
      // Without a merge, it is not known which shard's record stood in its way.
      return left.length > 0 || (await merge())?.key === mergeKeyOf(job, count) ? left : indicesBelow(count);
    },
    anySetAside: async () => (await merge())?.anySetAside === true,
    outgrown: async () => (await countVoicecraftCorpus(job)) !== (await merge())?.total,
  };
}
