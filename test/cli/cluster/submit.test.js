import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { scriptOf } from "../../../dist/tasks/cluster/script.js";
import { speechtok } from "../../support/cli.js";
import { saved, scratch } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { goldenRows, idOf, linkedCorpus, ONE_THREAD_MODEL, tokensInParts } from "../../support/store.js";
import { submitter } from "../../support/submit.js";

describe("submit", () => {
  it("gives the task any text as it is", () => {
    const spy = join(scratch(), "spy.cjs");
    writeFileSync(spy, "require('fs').writeSync(1, JSON.stringify(process.argv.slice(2))); process.exit(3);");
    const unit = fc.constantFrom(..." \t\r\n'\"\\$`%#;&|*?~!(){}<>=aé😀", "\r\n", "$(id)", "#SBATCH");
    const words = fc.sample(fc.string({ unit }), { seed: 6, numRuns: 500 });
    const script = scriptOf({ command: ["tokenize", ...words, "--", "-x"], count: 9, shards: [4], options: [] });
    assert.doesNotMatch(script, /\r\n/);
    assert.equal(script.match(/^#SBATCH/gm).length, 4);
    const env = { SLURM_ARRAY_TASK_ID: "4", NODE_OPTIONS: `--require=${spy}` };
    const got = JSON.parse(execFileSync("/bin/sh", { input: script, env }));
    assert.deepEqual(got, ["tokenize", ...words, "--shard", "4/9", "--", "-x"]);
  });

  for (const signal of ["SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM"]) {
    it(`has the task save when the script alone gets ${signal}, as with --signal=B:`, async () => {
      const store = join(scratch(), "store");
      const command = ["tokenize", linkedCorpus(3000), ...ONE_THREAD_MODEL.map(String), "--out", store];
      const script = saved("job.sh", scriptOf({ command, count: 1, shards: [0], options: [] }));
      const env = { ...process.env, SLURM_ARRAY_TASK_ID: "0", SPEECHTOK_CACHE: scratch() };
      const shell = spawn("/bin/sh", [script], { env, stdio: "ignore" });
      const ended = once(shell, "exit");
      // A part's temporary file appears with the first row.
      const hasRow = () => existsSync(store) && readdirSync(store).some((name) => name.startsWith(".part-"));
      while (!hasRow() && shell.exitCode === null) await sleep(10);
      shell.kill(signal);
      assert.deepEqual(await ended, [143, null]);
      assert.ok((await tokensInParts(store)).length > 0);
    });
  }

  it("prints the script with --dry-run, with no Slurm, corpus or model, and writes nothing", async () => {
    const cwd = scratch();
    const flags = ["--shards", 64, "-p", "gpu", "--dry-run", "--time", "1:00", "--exclusive", "--max-parallel", 8];
    const run = await speechtok(["submit", ...flags, "--", "tokenize", "x", "--out", "y"], { cwd, env: { PATH: "" } });
    assert.equal(run.status, 0, run.stderr);
    for (const directive of ["--array=0-63%8", "--requeue", "-p gpu", "--time=1:00", "--exclusive"]) {
      assert.ok(run.stdout.includes(`\n#SBATCH ${directive}\n`), directive);
    }
    assert.deepEqual(readdirSync(cwd), []);
  });

  const job = ["tokenize", WHOLE.audio[0], ...ONE_THREAD_MODEL, "--out", "store"];
  for (const [status, message, args] of [
    [2, /takes tokenize, features or voicecraft/, ["--", "decode"]],
    [2, /"stray" is not an option/, ["--mem=1G", "stray", "--", ...job]],
    [2, /--array=0-3 can't apply/, ["--array=0-3", "--", ...job]],
    [2, /unknown option '--layr'/, ["--", ...job, "--layr", 3]],
    [2, /needs --out/, ["--", ...job.slice(0, -2)]],
    [2, /Every shard would write this same file/, ["--", ...job, "--out", "x.npz"]],
    [2, /gives each task its --shard/, ["--", ...job, "--shard", "0/2"]],
    [2, /can't read -/, ["--", ...job, "-"]],
    [1, /absent does not exist/, ["--", ...job, "absent"]],
    [1, /1 to 4/, ["--", ...job, "--layer", 9]],
  ]) {
    it(`queues nothing: ${message.source}`, async () => {
      const run = await submitter()(["--shards", 2, ...args]);
      assert.match(run.stderr, message);
      assert.deepEqual([run.status, run.array], [status, undefined]);
    });
  }

  it("passes other options to sbatch as they are, and fails if that does", async () => {
    const options = ["-pgpu", "--comment", "a\nb", "--nonsense"];
    const run = await submitter()([...options.slice(0, 1), "--shards", 2, ...options.slice(1), "--", ...job]);
    assert.deepEqual([run.status, run.sbatchArguments], [1, options]);
    assert.match(run.stderr, /unrecognized option.*sbatch failed/s);
  });

  it("submits what a store lacks, and refuses another recipe", async () => {
    const [corpus, store, submit] = [linkedCorpus(3), scratch(), submitter()];
    const args = ["--shards", 2, "--wait", "--", "tokenize", corpus, ...ONE_THREAD_MODEL, "--out", store];
    const lost = await submit(args, { LOST: "0" });
    assert.deepEqual([lost.status, lost.array], [1, "0-1"]);
    assert.match(lost.stderr, /did not finish: 0\./);
    const other = await submit([...args, "--layer", 1]);
    assert.deepEqual([other.status, other.array], [1, undefined]);
    assert.match(other.stderr, /another recipe/);
    const outcome = () => submit(args).then(({ status, array }) => [status, array]);
    assert.deepEqual(await outcome(), [0, "0"]);
    assert.deepEqual(await outcome(), [0, undefined]);
    symlinkSync(WHOLE.audio[3], join(corpus, `${idOf(3)}.flac`));
    assert.deepEqual(await outcome(), [0, "0-1"]);
    assert.deepEqual(await tokensInParts(store), await goldenRows(4));
  });

  it("takes a shard without utterances for finished", async () => {
    const run = await submitter()(["--shards", 2, "--wait", "--", ...job, "--out", "{split}-{shard}.km"]);
    assert.equal(run.status, 0, run.stderr);
  });

  it("submits the shards whose files are missing or of another job", async () => {
    const [corpus, cwd] = [linkedCorpus(3), scratch()];
    writeFileSync(join(corpus, "bad.flac"), "not audio");
    const inner = ["features", corpus, ...ONE_THREAD_MODEL, "--out", "out/{split}/part-{shard}.npz"];
    const outcome = (flags, ...more) =>
      submitter(cwd)(["--shards", 2, ...flags, "--", ...inner, ...more]).then(({ status, array, stdout }) => [
        status,
        array ?? /--array=(.*)/.exec(stdout)?.[1],
      ]);
    assert.deepEqual(await outcome(["--wait"]), [3, "0-1"]);
    assert.deepEqual(await outcome(["--dry-run"], "--threads", 2), [0, undefined]);
    assert.deepEqual(await outcome(["--dry-run"], "--layer", 1), [0, "0-1"]);
    assert.deepEqual(await outcome(["--dry-run", "--all"]), [0, "0-1"]);
    rmSync(join(cwd, "out/train/part-1.npz"));
    assert.deepEqual(await outcome(["--dry-run"]), [0, "1"]);
  });
});
