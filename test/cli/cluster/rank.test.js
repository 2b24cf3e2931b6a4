import assert from "node:assert/strict";
import fc from "fast-check";
import { rankFrom } from "../../../dist/tasks/cluster/rank.js";
import { jsonLines, speechtok, succeed } from "../../support/cli.js";
import { WHOLE } from "../../support/golden.js";
import { ONE_THREAD_MODEL } from "../../support/store.js";

const variables = (prefix, values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, String(value)]));
const array = (ID, MIN, MAX, COUNT, STEP = 1) => variables("SLURM_ARRAY_TASK_", { ID, MIN, MAX, COUNT, STEP });
const srun = (PROCID, count) => variables("SLURM_", { PROCID, NTASKS: count, STEP_NUM_TASKS: count, LOCALID: PROCID });
const torchrun = (RANK, WORLD_SIZE, local) =>
  variables("", { RANK, WORLD_SIZE, LOCAL_RANK: RANK % local, LOCAL_WORLD_SIZE: local });
const BATCH = { ENVIRONMENT: "BATCH", SLURM_PROCID: "0", SLURM_NTASKS: "4" };
const range = (length) => Array.from({ length }, (_, index) => index);

describe("--shard auto", () => {
  it("gives the processes of nested launchers each shard once", () => {
    const size = fc.integer({ min: 1, max: 4 });
    const coversAll = (min, step, tasks, steps, workers) => {
      const count = tasks * steps * workers;
      const envs = range(count).map((index) => ({
        ...BATCH,
        ...array(min + step * Math.floor(index / steps / workers), min, min + step * (tasks - 1), tasks, step),
        ...srun(Math.floor(index / workers) % steps, steps),
        ...torchrun(index % workers, workers, workers),
      }));
      assert.deepEqual(
        envs.map(rankFrom),
        range(count).map((index) => ({ index, count, local: index % workers })),
      );
    };
    fc.assert(fc.property(fc.nat(1000), size, size, size, size, coversAll), { seed: 6 });
  });

  for (const [title, env, expected] of [
    ["a batch script that asked for four tasks and runs once", { ...BATCH, ...array(2, 1, 8, 8) }, "1/8"],
    ["srun alone", { SLURM_PROCID: "2", SLURM_NTASKS: "3" }, "2/3"],
    ["one torchrun across srun's tasks", { ...srun(1, 2), ...torchrun(5, 8, 4) }, "5/8"],
    ["RANK and WORLD_SIZE copied from srun's", { ...srun(1, 2), RANK: "1", WORLD_SIZE: "2" }, "1/2"],
    ["the first of 0,5,7", array(0, 0, 7, 3), "0/3"],
    ["the middle of 0,5,7", array(5, 0, 7, 3), "1/3"],
    ["the last of 0,5,7", array(7, 0, 7, 3), "2/3"],
  ]) {
    it(`reads ${title}`, () => {
      const { index, count } = rankFrom(env);
      assert.equal(`${index}/${count}`, expected);
    });
  }

  for (const [env, message] of [
    [{}, /no task of a Slurm array.*srun.*torchrun/],
    [BATCH, /no task/],
    [{ RANK: "2", WORLD_SIZE: "2" }, /RANK is 2 and WORLD_SIZE is 2/],
    [{ RANK: "-1", WORLD_SIZE: "2" }, /RANK is "-1"/],
    [{ SLURM_ARRAY_TASK_ID: "1" }, /COUNT is not/],
    [array(4, 1, 16, 4), /has gaps/],
    [array(5, 0, 8, 5, 2), /not one of 5 tasks/],
  ]) {
    it(`refuses to guess: ${message.source}`, () => {
      assert.throws(() => rankFrom(env), { code: "INVALID_ARGUMENT", message });
    });
  }

  it("runs as the I/N that it stands for", async () => {
    const job = ["tokenize", ...WHOLE.audio, ...ONE_THREAD_MODEL, "--shard"];
    const auto = await succeed([...job, "auto"], { env: torchrun(1, 2, 2) });
    assert.equal(jsonLines(auto.stdout).length, 2);
    assert.equal(auto.stdout, (await succeed([...job, "1/2"])).stdout);
    assert.equal((await speechtok([...job, "auto"], { env: torchrun(2, 2, 2) })).status, 2);
  });
});
