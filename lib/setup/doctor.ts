import { existsSync } from "node:fs";
import { cachePath, messageOf } from "../core/index.js";
import { ADDON_FILE, buildStamp, isBuilt } from "./build.js";
import { type Choices, recallChoices } from "./choices.js";
import { espeakFinding } from "./espeak.js";
import type { Finding } from "./finding.js";
import { gpuDriverPresent, gpuDriverVersion, inJobWithoutGpu, installedCards } from "./gpu.js";
import { pinnedMisfit } from "./gpu-fit.js";
import { inspectLibtorch, type Libtorch } from "./libtorch.js";
import { isInstalled, pinnedParts, pinnedTorchFolder } from "./pinned-libtorch.js";
import { platformProblem, thisPlatform } from "./platform.js";
import { type Probe, probeAddon } from "./probe.js";
import { findPrograms, outputOf } from "./programs.js";
import { howToInstall } from "./system-packages.js";
import { chooseToolchain, missingFrom, NEEDS, type Need } from "./toolchain.js";

const RUN_SETUP = "Run `speechtok setup`.";

/** Looks at everything that set-up provides, and changes nothing. */
export function diagnose(): Finding[] {
  const choices = recallChoices();
  const { libtorch, finding: libtorchFinding } = examineLibtorch(choices);
  const { probe, problem } = probeAddon();
  // Once the addon loads, a missing build tool is only worth a note.
  const statusIfMissing = probe ? "note" : "problem";
  return [
    platformFinding(statusIfMissing),
    ...toolchainFindings(choices, statusIfMissing),
    libtorchFinding,
    probe ? addonFinding(probe, libtorch, choices) : { name: "addon", status: "problem", found: problem },
    gpuFinding(probe, libtorch),
    espeakFinding(),
    ffmpegFinding(),
    { name: "cache", status: "ok", found: cachePath() },
  ];
}

export function gpuFinding(probe: Probe | undefined, libtorch: Libtorch | undefined): Finding {
  const name = "gpu";
  if (!(probe?.gpus ? probe.gpus.length > 0 : gpuDriverPresent()) || inJobWithoutGpu()) {
    const cure = libtorch?.hasCuda ? undefined : "For GPU nodes that share this cache, run `speechtok setup --cuda`.";
    return { name, status: "note", found: inJobWithoutGpu() ? "none in this Slurm job" : "none visible", cure };
  }
  const cards = probe?.gpus ?? installedCards();
  const version = gpuDriverVersion();
  const details = [...new Set(cards.map((card) => card.name)), ...(version ? [`driver ${version}`] : [])];
  const seen = details.length > 0 ? ` (${details.join(", ")})` : "";
  if (probe?.cudaDevices && !probe.cudaProblem)
    return { name, status: "ok", found: `${probe.cudaDevices} usable${seen}` };
  if (probe?.cudaDevices) {
    const found = `${probe.cudaDevices} usable${seen}, but another is not: ${probe.cudaProblem}`;
    return { name, status: "note", found, cure: "Hide that one with CUDA_VISIBLE_DEVICES." };
  }
  const found = `visible${seen}, but unusable${probe?.cudaProblem ? `: ${probe.cudaProblem}` : ""}`;
  const otherwise = probe?.cudaLoaded
    ? "Check that nvidia-smi works and shows free memory, and that CUDA_VISIBLE_DEVICES names a GPU that exists."
    : "Run `speechtok setup --cuda`.";
  const cure = pinnedMisfit(cards, version) ?? otherwise;
  return { name, status: "problem", found, cure: `${cure}\n\`--device cpu\` does without the GPU.` };
}

function platformFinding(statusIfMissing: Finding["status"]): Finding {
  const platform = thisPlatform();
  const cure = platformProblem(platform);
  const found = `${platform.os} ${platform.arch}, Node ${process.versions.node}`;
  return { name: "platform", status: cure ? statusIfMissing : "ok", found, cure };
}

function toolchainFindings({ prefix }: Choices, statusIfMissing: Finding["status"]): Finding[] {
  const { found } = chooseToolchain(prefix);
  const missing = missingFrom(found);
  return (Object.keys(NEEDS) as Need[]).map((name) => {
    const path = found[name];
    if (path) return { name, status: "ok", found: path };
    // One command installs them all, so it is given once.
    const cure = name === missing.at(-1) ? howToInstall(missing) : undefined;
    return { name, status: statusIfMissing, found: `missing: ${NEEDS[name]}`, cure };
  });
}

function examineLibtorch(choices: Choices): { libtorch?: Libtorch; finding: Finding } {
  const name = "libtorch";
  if (!choices.libtorch && !pinnedParts(false).every(isInstalled)) {
    return { finding: { name, status: "problem", found: `not in ${cachePath()}`, cure: RUN_SETUP } };
  }
  try {
    const libtorch = inspectLibtorch(choices.libtorch ?? pinnedTorchFolder());
    const found = `${libtorch.version}, ${libtorch.hasCuda ? "with CUDA" : "CPU only"}, in ${libtorch.folder}`;
    return { libtorch, finding: { name, status: "ok", found } };
  } catch (error) {
    const cure = "Run `speechtok setup --libtorch DIR`, or `speechtok setup --reset` for the pinned one.";
    return { finding: { name, status: "problem", found: messageOf(error), cure } };
  }
}

function addonFinding(probe: Probe, libtorch: Libtorch | undefined, { prefix }: Choices): Finding {
  const { torchVersion, cpuCapability, onednn, sndfileVersion, soxrVersion } = probe;
  const kernels = `${cpuCapability}, ${onednn ? "oneDNN" : "no oneDNN"}`;
  const found = `loads: libtorch ${torchVersion}, ${kernels}, libsndfile ${sndfileVersion}, soxr ${soxrVersion}`;
  const stale = libtorch && existsSync(ADDON_FILE) && !isBuilt(buildStamp(libtorch, prefix));
  if (!stale) return { name: "addon", status: "ok", found };
  const cure = `Its sources have changed since set-up built it, or libtorch has moved. ${RUN_SETUP}`;
  return { name: "addon", status: "note", found, cure };
}

function ffmpegFinding(): Finding {
  const name = "ffmpeg";
  const [path] = findPrograms(["ffmpeg"]);
  const version = path && /version (\S+)/.exec(outputOf(path, ["-version"]) ?? "")?.[1];
  if (version) return { name, status: "ok", found: `${version}, ${path}` };
  const found = `${path ? `${path} does not run` : "missing"}: M4A and video need it`;
  return { name, status: "note", found, cure: "Install ffmpeg with the system's package manager or from conda-forge." };
}
