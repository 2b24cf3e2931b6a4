import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BIN, speechtok, succeed } from "../../support/cli.js";
import { scratch, skip } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { obstacle, startSlurm, until } from "../../support/slurm.js";
import { idOf, ONE_THREAD_MODEL, rowsInParts } from "../../support/store.js";

const ODD = `a 'b' "c" $HOME \`id\` 5%j \\ é\r\n#SBATCH --hold`;

describe("submit, on a real Slurm of two nodes", function () {
  this.timeout(300_000);
  let slurm;

  beforeEach(async function () {
    const reason = obstacle();
    if (reason && process.env.SPEECHTOK_REQUIRE_SLURM) assert.fail(reason);
    if (reason) skip(this, reason);
    slurm ??= await startSlurm();
  });

  afterEach(() => slurm?.run("scancel", "--user=root"));
  after(() => slurm?.stop());

  it("survives a kill and a pre-emption, and gives the result of a single run", async () => {
    const cwd = join(scratch(), ODD);
    mkdirSync(join(cwd, ODD), { recursive: true });
    for (const [index, path] of WHOLE.audio.entries()) copyFileSync(path, join(cwd, `${index}.flac`));
    writeFileSync(join(cwd, "bad.flac"), "not audio");
    // The last of shard 1 waits at a gate, so its task is sure to be at work when it is stopped.
    const gated =
      "echo $PPID >pid; touch reached; until [ -e gate ] || [ ! -d /proc/$PPID ]; do sleep 0.1; done; cat 3.flac |";
    const sourceOf = (index) => (index === 7 ? gated : index === 9 ? "bad.flac" : `${index % 4}.flac`);
    const rows = Array.from({ length: 12 }, (_, index) => `${idOf(index)} ${sourceOf(index)}\n`);
    writeFileSync(join(cwd, ODD, "wav.scp"), rows.join(""));
    const options = { cwd, env: { ...slurm.env, SPEECHTOK_SAVE_SECONDS: "60" } };
    const job = (out) => ["tokenize", join(ODD, "wav.scp"), "--allow-commands", ...ONE_THREAD_MODEL, "--out", out];
    const store = join(ODD, "store");
    const submit = (...flags) =>
      speechtok(["submit", "--shards", 3, "--parsable", ...flags, "--", ...job(store)], options);
    const stateOf = (task) => slurm.run("squeue", "--noheader", "--states=all", "--format=%T", `--jobs=${task}`);
    const logOf = (task) => readFileSync(join(cwd, `slurm-${task}.out`), "utf8");
    const atGate = async () => {
      await until(
        () => slurm.run("squeue", "--states=all"),
        () => existsSync(join(cwd, "reached")),
      );
      rmSync(join(cwd, "reached"));
    };

    const first = await submit("--comment", `it's "odd" # \\`);
    assert.equal(first.status, 0, first.stderr);
    const id = first.stdout.trim();
    assert.ok(slurm.run("scontrol", "show", "job", `${id}_0`).includes(`Comment=it's "odd" # \\`));
    await atGate();
    // `scancel --signal=KILL` would send SIGTERM first.
    process.kill(Number(readFileSync(join(cwd, "pid"), "utf8")), "SIGKILL");
    await slurm.drained();
    assert.deepEqual(
      [0, 1, 2].map((task) => stateOf(`${id}_${task}`)),
      ["COMPLETED", "FAILED", "COMPLETED"],
      logOf(`${id}_2`),
    );
    assert.match(logOf(`${id}_2`), /Set aside 00009/);
    const nodes = slurm.run("squeue", "--noheader", "--states=all", "--format=%N", `--jobs=${id}`).split("\n");
    assert.deepEqual(new Set(nodes), new Set(["one", "two"]));
    assert.equal((await speechtok(["export", store], options)).status, 1);

    const second = await submit();
    assert.match(second.stderr, /Submitting 1 of 3 shards: 1\./);
    const task = `${second.stdout.trim()}_1`;
    await atGate();
    const saved = async () => (await rowsInParts(join(cwd, store))).filter(({ id }) => /[4-7]$/.test(id)).length;
    // Time for the three before the gate to pass the model.
    await sleep(3000);
    assert.equal(await saved(), 0);
    slurm.run("sbatch", "--partition=high", "--nodes=2", "--wrap=true");
    await until(
      () => logOf(task),
      () => stateOf(task) === "PENDING",
    );
    assert.ok((await saved()) > 0, logOf(task));
    writeFileSync(join(cwd, "gate"), "");
    // Slurm holds a requeued job back for two minutes.
    slurm.run("scontrol", "update", `JobId=${task}`, "StartTime=now");
    await slurm.drained();
    assert.equal(stateOf(task), "COMPLETED", logOf(task));
    assert.match(logOf(task), /PREEMPTION.*Done/s);

    const third = await submit("--wait");
    assert.deepEqual([third.status, third.stdout], [3, ""]);
    assert.equal(readdirSync(cwd).filter((name) => name.startsWith("slurm-")).length, 4);
    await succeed(["export", store, "--out", "sharded.npz"], options);
    assert.equal((await speechtok(job("single.npz"), options)).status, 3);
    assert.deepEqual(readFileSync(join(cwd, "sharded.npz")), readFileSync(join(cwd, "single.npz")));
  });

  it("waits for features into a file for each shard", async () => {
    const cwd = scratch();
    const job = ["features", ...WHOLE.audio, ...ONE_THREAD_MODEL, "--out", "{shard}.npy"];
    const run = await succeed(["submit", "--shards", 2, "--wait", "--", ...job], { cwd, env: slurm.env });
    assert.match(run.stdout, /^Submitted batch job \d+\n$/);
    const lengths = (shard) => readFileSync(join(cwd, `${shard}.len`), "utf8").match(/\d+/g).length;
    assert.deepEqual([lengths(0), lengths(1)], [2, 2]);
  });

  it("gives each srun task in an array with gaps a shard of its own", async () => {
    const cwd = scratch();
    const rank = JSON.stringify(join(BIN, "../../dist/tasks/cluster/rank.js"));
    const source = `import { rankFrom } from ${rank}; const { index, count } = rankFrom(process.env); console.log(index + "/" + count);`;
    writeFileSync(join(cwd, "rank.mjs"), source);
    writeFileSync(join(cwd, "job"), `#!/bin/sh\nsrun --overcommit --ntasks=2 "${process.execPath}" rank.mjs\n`);
    slurm.run("sbatch", `--chdir=${cwd}`, "--array=1,4,9,16", "--output=%a.log", join(cwd, "job"));
    await slurm.drained();
    const printed = [1, 4, 9, 16].flatMap((task) =>
      readFileSync(join(cwd, `${task}.log`), "utf8")
        .trim()
        .split("\n")
        .sort(),
    );
    assert.deepEqual(printed, ["0/8", "1/8", "2/8", "3/8", "4/8", "5/8", "6/8", "7/8"]);
  });
});
