// A private Slurm of two nodes: its own key, ports and folder, on loopback alone.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findPrograms } from "../../dist/setup/programs.js";
import { scratch } from "./files.js";

const NODES = ["one", "two"];
const find = (name) => findPrograms([name], ["/usr/sbin"])[0];

/** Why it can't be started here, if it can't. */
export function obstacle() {
  const absent = ["munged", "slurmctld", "slurmd", "sbatch"].find((name) => !find(name));
  if (absent) return `${absent} is not installed`;
  return process.getuid() === 0 ? undefined : "slurmd needs root";
}

export async function until(what, isTrue) {
  for (const deadline = Date.now() + 90_000; !isTrue(); await sleep(100)) assert.ok(Date.now() < deadline, what());
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

const configuration = (folder, [controller, ...ports]) => `
ClusterName=private
SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)
SlurmctldPort=${controller}
SlurmUser=root
AuthInfo=socket=${folder}/socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=${folder}/state
SlurmctldPidFile=${folder}/controller.pid
SlurmdPidFile=${folder}/%n.pid
SlurmdSpoolDir=${folder}/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
${NODES.map((name, index) => `NodeName=${name} NodeAddr=127.0.0.1 Port=${ports[index]} CPUs=1`).join("\n")}
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2 PreemptMode=OFF
`;

export async function startSlurm() {
  const folder = scratch();
  const file = (name) => join(folder, name);
  // The tests may themselves run in a job of another cluster.
  const inherited = Object.keys(process.env).filter((name) => /^(SLURM|SBATCH|SQUEUE|SCANCEL)_/.test(name));
  const env = { ...Object.fromEntries(inherited.map((name) => [name, undefined])), SLURM_CONF: file("slurm.conf") };
  const options = { env: { ...process.env, ...env }, encoding: "utf8", cwd: folder };
  writeFileSync(file("key"), randomBytes(128), { mode: 0o600 });
  writeFileSync(file("slurm.conf"), configuration(folder, await freePorts(3)));
  for (const name of ["state", ...NODES.map((node) => `spool-${node}`)]) mkdirSync(file(name));

  const daemons = [];
  const log = openSync(file("log"), "a");
  const start = (name, ...args) => daemons.push(spawn(find(name), args, { ...options, stdio: ["ignore", log, log] }));
  const kill = () => {
    for (const daemon of daemons) daemon.kill("SIGKILL");
  };
  process.on("exit", kill);
  const run = (program, ...args) => execFileSync(program, args.map(String), options).trim();
  const said = () => readFileSync(file("log"), "utf8");
  const slurm = {
    env,
    run,
    /** Waits until no job is queued or running. */
    drained: () => until(said, () => run("squeue", "--noheader") === ""),
    async stop() {
      try {
        run("scancel", "--user=root");
        await slurm.drained();
      } finally {
        kill();
      }
    },
  };

  try {
    const paths = { "key-file": "key", socket: "socket", "pid-file": "munged.pid", "seed-file": "seed" };
    // Without --force it wants a folder that every user can reach.
    start(
      "munged",
      "--foreground",
      "--force",
      ...Object.entries(paths).map(([flag, name]) => `--${flag}=${file(name)}`),
    );
    await until(said, () => existsSync(file("socket")));
    start("slurmctld", "-D");
    for (const node of NODES) start("slurmd", "-D", "-N", node);
    const idle = () => spawnSync("sinfo", ["--noheader", "--partition=low", "--format=%t %D"], options).stdout;
    await until(said, () => idle().trim() === "idle 2");
  } catch (error) {
    kill();
    throw error;
  }
  return slurm;
}
