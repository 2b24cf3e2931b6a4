import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { withLock } from "../../bin/lock.js";
import { messageOf, SpeechError, systemCodeOf, usageError } from "../core/index.js";
import type { DownloadProgress } from "../net/download.js";
import { BUILD_FOLDER, build, buildStamp, isBuilt, markBuilt } from "./build.js";
import { type Choices, recallChoices, rememberChoices } from "./choices.js";
import { gpuFinding } from "./doctor.js";
import { lacksEspeak, provideEspeak } from "./espeak.js";
import { gpuDriverPresent, gpuDriverVersion, installedCards } from "./gpu.js";
import { pinnedMisfit } from "./gpu-fit.js";
import { inspectLibtorch, type Libtorch } from "./libtorch.js";
import { installParts, isInstalled, pinnedParts, pinnedTorchFolder, type WheelPart } from "./pinned-libtorch.js";
import { platformProblem, thisPlatform } from "./platform.js";
import { lacksAudioLibrary, usesPrebuilt } from "./prebuilt.js";
import { type Probe, probeAddon } from "./probe.js";
import { ensureToolchain, installAudioLibraries } from "./system-packages.js";
import { say } from "./terminal.js";

export interface SetupOptions extends Choices {
  /** Install system packages without asking. */
  yes?: boolean;
  /** Fetch the CUDA libraries though no GPU is visible. */
  cuda?: boolean;
  /** Forget the remembered choices, and discard the object files of earlier builds. */
  reset?: boolean;
  onProgress?: DownloadProgress;
}

const NOTHING_TO_DO = "speechtok is set up.";
const LOCK = join(BUILD_FOLDER, "setup.lock");

const onWait = () => say("Waiting for another set-up");

/** Brings system packages, libtorch and the addon up to date. With nothing to do, it writes nothing. */
export async function setUp(options: SetupOptions): Promise<void> {
  try {
    const choices = settleChoices(options);
    const parts = choices.libtorch ? [] : pinnedParts(wantsCuda(options));
    const unfit = (!choices.libtorch || process.platform !== "linux") && platformProblem(thisPlatform());
    const triesPrebuilt = usesPrebuilt() && !choices.libtorch && !options.reset && !unfit;
    if (triesPrebuilt && (await providePrebuilt(choices, parts, options))) return;
    const isCurrent = () =>
      !options.reset && parts.every(isInstalled) && isBuilt(buildStamp(libtorchOf(choices), choices.prefix));
    if (isCurrent() && !lacksEspeak()) return say(NOTHING_TO_DO);

    if (unfit) throw new SpeechError("SETUP_FAILED", unfit);
    const work = async () => {
      if (isCurrent()) say(NOTHING_TO_DO);
      else await provideByBuilding(choices, parts, options);
      // espeak-ng is installed last and separately, so that a system without that package still gets the rest.
      if (lacksEspeak()) await provideEspeak(options.yes ?? false);
    };
    await withLock(LOCK, work, { onWait });
  } catch (cause) {
    if (cause instanceof SpeechError) throw cause;
    const cannotWrite = /^(EACCES|EPERM|EROFS|ENOSPC|EDQUOT)$/.test(systemCodeOf(cause) ?? "");
    const cure = cannotWrite ? " It writes to its own folder and to the cache, which SPEECHTOK_CACHE can move." : "";
    throw new SpeechError("SETUP_FAILED", `Set-up failed: ${messageOf(cause)}.${cure}`, { cause });
  }
}

/** Whether to fetch the 2 GB of CUDA libraries. It first says so if the pinned libtorch can't use this GPU. */
function wantsCuda({ cuda = false }: SetupOptions): boolean {
  if (!gpuDriverPresent()) return cuda;
  const misfit = pinnedMisfit(installedCards(), gpuDriverVersion());
  if (!misfit) return true;
  say(misfit);
  if (cuda) say("Set-up goes on with it, since --cuda may be meant for other machines.");
  else say("Set-up goes on for the CPU alone.");
  return cuda;
}

/** Sets up the prebuilt addon, writing only to the cache unless --prefix is given. False means it must be built. */
async function providePrebuilt(choices: Choices, parts: WheelPart[], options: SetupOptions): Promise<boolean> {
  const { yes = false, onProgress } = options;
  if (options.prefix) await withLock(LOCK, () => rememberChoices(choices), { onWait });
  // Install system packages before the long download, so that any question comes at once.
  if (lacksAudioLibrary(probeAddon().problem ?? "")) await installAudioLibraries(yes);
  await installParts(parts, onProgress);
  const { probe, problem } = probeAddon();
  if (!probe) {
    say(`The prebuilt addon does not suit this system, so one is built. ${problem.split("\n")[0]}`);
    return false;
  }
  report(probe, libtorchOf(choices));
  if (lacksEspeak()) await provideEspeak(yes);
  return true;
}

async function provideByBuilding(choices: Choices, parts: WheelPart[], options: SetupOptions): Promise<void> {
  const { yes = false, reset = false, onProgress } = options;
  // Do this before the long download, so that the user learns at once if an answer or an administrator is needed.
  const { prefix, toolchain } = await ensureToolchain(choices.prefix, yes);
  await rememberChoices({ ...choices, prefix });
  await installParts(parts, onProgress);
  const libtorch = libtorchOf(choices);
  // Take the stamp before building, so that a source edited during the build counts as not built.
  const stamp = buildStamp(libtorch, prefix);
  if (reset || !isBuilt(stamp)) await build({ libtorch, toolchain, prefix, afresh: reset });
  const { probe, problem } = probeAddon();
  if (!probe) throw new SpeechError("SETUP_FAILED", problem);
  await markBuilt(stamp);
  report(probe, libtorch);
}

function libtorchOf(choices: Choices): Libtorch {
  return inspectLibtorch(choices.libtorch ?? pinnedTorchFolder());
}

/** Takes each choice from the options, or else from what an earlier set-up remembered. */
function settleChoices(options: SetupOptions): Choices {
  const remembered = options.reset ? {} : recallChoices();
  for (const name of ["libtorch", "prefix"] as const) {
    const folder = remembered[name];
    if (options[name] || !folder || existsSync(folder)) continue;
    const cure = `Give --${name} again, or --reset to do without.`;
    throw new SpeechError("SETUP_FAILED", `${folder}, an earlier set-up's --${name}, is gone. ${cure}`);
  }
  const prefix = options.prefix ? resolve(options.prefix) : remembered.prefix;
  if (prefix && !existsSync(prefix)) throw usageError(`--prefix ${prefix} does not exist.`);
  const place = options.libtorch ?? remembered.libtorch;
  const libtorch = place === undefined ? undefined : inspectLibtorch(place);
  if (options.cuda && libtorch && !libtorch.hasCuda) {
    const cure = "Name a CUDA build with --libtorch, or use the pinned one with --reset --cuda.";
    throw usageError(`--cuda was given, but ${libtorch.folder} is built without it. ${cure}`);
  }
  return { libtorch: libtorch?.folder, prefix };
}

function report(probe: Probe, libtorch: Libtorch): void {
  const gpu = gpuFinding(probe, libtorch);
  say(`speechtok is set up: libtorch ${probe.torchVersion}, ${probe.cpuCapability}. GPU: ${gpu.found}`);
  if (gpu.status === "problem" && gpu.cure) say(gpu.cure);
}
