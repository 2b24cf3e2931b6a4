import { isAtLeast } from "./libtorch.js";

const MIN_GLIBC = "2.28";

export interface Platform {
  os: string;
  arch: string;
  glibc?: string;
}

export function thisPlatform(): Platform {
  const report = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return { os: process.platform, arch: process.arch, glibc: report.header.glibcVersionRuntime };
}

/** Says why the pinned libtorch does not run on a platform, and what to try instead. Undefined if it does run. */
export function platformProblem({ os, arch, glibc }: Platform): string | undefined {
  if (os !== "linux") return `speechtok builds on Linux alone, and this is ${os}. Use WSL 2 or a Linux x64 container.`;
  if (arch === "x64" && glibc && isAtLeast(glibc, MIN_GLIBC)) return undefined;
  const here = `${arch} with ${glibc ? `glibc ${glibc}` : "no glibc"}`;
  return (
    `The pinned libtorch is for Linux x64 with glibc ${MIN_GLIBC} or later, the one platform tested; this is ${here}. ` +
    "To try anyway, install PyTorch 2.11 or later and run: speechtok setup --libtorch DIR"
  );
}
