// Plain JavaScript, because set-up needs it before anything is compiled. lib/ uses this same file.
//
// Note [Lock]
// A lock is a folder that holds one file, named for its owner. It is taken by renaming a prepared folder onto it,
// which succeeds only where the target is absent or empty, on NFS too. A dead owner is evicted by unlinking that one
// name, so two waiters can never evict each other. An owner is dead when its process is gone or, since another
// machine's processes cannot be seen, when it has stopped touching its file.
import { createHash, randomUUID } from "node:crypto";
import { readlinkSync } from "node:fs";
import { mkdir, readdir, rename, rm, rmdir, stat, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 100;

export async function withLock(path, work, { signal, onWait, silenceMs = 90_000 } = {}) {
  const owner = `${processSpace()}.${process.pid}.${randomUUID()}`;
  const lastSigns = new Map();
  let waited = false;
  while (!(await take(path, owner))) {
    while (await hasLiveOwner(path, lastSigns, silenceMs)) {
      if (!waited) onWait?.();
      waited = true;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
  const ownerFile = join(path, owner);
  const touch = () => utimes(ownerFile, new Date(), new Date()).catch(() => {});
  const heartbeat = setInterval(touch, silenceMs / 20).unref();
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    await rm(ownerFile, { force: true });
    // This fails harmlessly if the next owner has already taken the lock.
    await rmdir(path).catch(() => {});
  }
}

async function take(path, owner) {
  const prepared = `${path}.${randomUUID()}`;
  await mkdir(prepared, { recursive: true });
  try {
    await writeFile(join(prepared, owner), "");
    await rename(prepared, path);
    return true;
  } catch (error) {
    await rm(prepared, { recursive: true, force: true });
    if (error.code === "ENOTEMPTY" || error.code === "EEXIST") return false;
    throw error;
  }
}

/** Also evicts a dead owner. Its silence is timed on our own clock, because machines disagree about the time. */
async function hasLiveOwner(path, lastSigns, silenceMs) {
  const [owner] = (await readdir(path).catch(ignoreAbsence)) ?? [];
  const status = owner && (await stat(join(path, owner)).catch(ignoreAbsence));
  if (!status) return false;
  if (lastSigns.get(owner)?.mtimeMs !== status.mtimeMs) {
    lastSigns.set(owner, { mtimeMs: status.mtimeMs, seenAt: performance.now() });
  }
  const silent = performance.now() - lastSigns.get(owner).seenAt > silenceMs;
  if (!silent && !hasExited(owner)) return true;
  await rm(join(path, owner), { force: true });
  return false;
}

function ignoreAbsence(error) {
  if (error.code !== "ENOENT" && error.code !== "ESTALE") throw error;
}

function hasExited(owner) {
  const [space, pid] = owner.split(".");
  return space === processSpace() && !processExists(Number(pid));
}

/** The same as `thisHost`, in a form that suits a file name. */
function processSpace() {
  return createHash("sha256").update(thisHost().replace(" pid:", "pid:")).digest("hex").slice(0, 16);
}

/** Identifies the host and its PID namespace, since containers may share a host name but not their process ids. */
export function thisHost() {
  try {
    return `${hostname()} ${readlinkSync("/proc/self/ns/pid")}`;
  } catch {
    // Without /proc there are no namespaces to tell apart.
    return hostname();
  }
}

export function processExists(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== "ESRCH";
  }
}
