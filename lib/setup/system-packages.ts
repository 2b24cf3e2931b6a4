import { SpeechError } from "../core/index.js";
import { findPrograms, outputOf, runVisibly } from "./programs.js";
import { canAsk, confirm, say } from "./terminal.js";
import { chooseToolchain, findToolchain, isComplete, missingFrom, NEEDS, type Need } from "./toolchain.js";

interface PackageManager {
  program: string;
  refresh?: string[];
  install: string[];
  packages: Record<Need, string>;
}

interface Requirement {
  /** Who needs it, as the start of a sentence. */
  reason: string;
  what: string;
  packages(manager: PackageManager): string[];
}

/** Every package manager uses the same name for espeak-ng. */
const ESPEAK: Requirement = { reason: "Phonemes need", what: "espeak-ng", packages: () => ["espeak-ng"] };

const DEB = {
  compiler: "g++",
  builder: "ninja-build",
  cmake: "cmake",
  sndfile: "libsndfile1-dev",
  soxr: "libsoxr-dev",
};
const RPM = { compiler: "gcc-c++", builder: "make", cmake: "cmake", sndfile: "libsndfile-devel", soxr: "soxr-devel" };
const ARCH = { compiler: "gcc", builder: "ninja", cmake: "cmake", sndfile: "libsndfile", soxr: "libsoxr" };

const MANAGERS: PackageManager[] = [
  { program: "apt-get", refresh: ["update"], install: ["install", "-y"], packages: DEB },
  { program: "dnf", install: ["install", "-y"], packages: RPM },
  { program: "yum", install: ["install", "-y"], packages: RPM },
  { program: "zypper", install: ["--non-interactive", "install"], packages: RPM },
  { program: "pacman", install: ["-S", "--needed", "--noconfirm"], packages: ARCH },
];

/** GCC is pinned to 12, because a later one needs a newer libstdc++ than Node loads on many systems. */
const CONDA = { compiler: "gxx=12", builder: "ninja", cmake: "cmake", sndfile: "libsndfile", soxr: "soxr" };

/**
 * Finds what the build needs, and installs what is missing if it may.
 * @throws {@link SpeechError} `SETUP_FAILED`, with the commands that would install it.
 */
export async function ensureToolchain(chosenPrefix: string | undefined, yes: boolean) {
  const { prefix, found } = chooseToolchain(chosenPrefix);
  if (isComplete(found)) return { prefix, toolchain: found };
  const obstacle = await install(forBuild(missingFrom(found)), yes);
  const toolchain = findToolchain(prefix);
  if (isComplete(toolchain)) return { prefix, toolchain };
  const missing = missingFrom(toolchain);
  const reason = obstacle ?? "The system's packages did not provide that.";
  throw new SpeechError("SETUP_FAILED", `The build needs ${describe(missing)}. ${reason}\n${howToInstall(missing)}`);
}

/** Installs the libraries that the prebuilt addon needs. @throws {@link SpeechError} `SETUP_FAILED` */
export async function installAudioLibraries(yes: boolean): Promise<void> {
  const needs: Need[] = ["sndfile", "soxr"];
  const obstacle = await install({ ...forBuild(needs), reason: "The addon needs", what: "libsndfile and soxr" }, yes);
  if (!obstacle) return;
  throw new SpeechError("SETUP_FAILED", `The addon needs libsndfile and soxr. ${obstacle}\n${howToInstall(needs)}`);
}

export function howToInstall(missing: Need[]): string {
  const rootless = [
    "Without root, from conda-forge:",
    `  conda create -y -p ~/speechtok-deps -c conda-forge ${missing.map((need) => CONDA[need]).join(" ")}`,
    "  speechtok setup --prefix ~/speechtok-deps",
  ];
  return [...withRoot(forBuild(missing)), ...rootless].join("\n");
}

/** Resolves to the reason that it could not be installed, or to undefined on success. */
export function installEspeak(yes: boolean): Promise<string | undefined> {
  return install(ESPEAK, yes);
}

export function howToInstallEspeak(): string {
  const rootless = "Without root, install it in a folder of yours, and run `speechtok setup --prefix FOLDER`.";
  return [...withRoot(ESPEAK), rootless].join("\n");
}

function forBuild(missing: Need[]): Requirement {
  const packages = (manager: PackageManager) => missing.map((need) => manager.packages[need]);
  return { reason: "The build needs", what: describe(missing), packages };
}

function withRoot(wanted: Requirement): string[] {
  const manager = findManager();
  return manager ? ["To install:", `  ${commandLine(manager, wanted)}`] : [];
}

/** Resolves to the reason that it could not be installed, or to undefined on success. */
async function install(wanted: Requirement, yes: boolean): Promise<string | undefined> {
  const manager = findManager();
  if (!manager) return "No package manager that set-up knows is here.";
  if (!yes && !canAsk()) return "There is no terminal to ask on; --yes installs without asking.";
  if (!yes && !(await confirm(`${wanted.reason} ${wanted.what}.\nRun \`${commandLine(manager, wanted)}\`?`))) {
    return "Nothing was installed.";
  }
  const asRoot = await becomeRoot({ mayAskPassword: !yes });
  if (!asRoot) return "Installing takes root, which set-up does not have.";
  say(`Installing ${wanted.what}`);
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  // A failed refresh is ignored: one dead repository causes it, and the packages may still be available.
  if (manager.refresh) await runVisibly([...asRoot, manager.program, ...manager.refresh], env);
  const ending = await runVisibly([...asRoot, ...installCommand(manager, wanted)], env);
  return ending === "succeeded" ? undefined : `${manager.program} failed.`;
}

/** The prefix that runs a command as root, if any. sudo may ask for a password only if the user has just confirmed. */
async function becomeRoot({ mayAskPassword }: { mayAskPassword: boolean }): Promise<string[] | undefined> {
  if (isRoot()) return [];
  const [sudo] = findPrograms(["sudo"]);
  if (!sudo) return undefined;
  if (mayAskPassword) await runVisibly([sudo, "-v"]);
  return outputOf(sudo, ["-n", "true"]) === undefined ? undefined : [sudo, "-n"];
}

function commandLine(manager: PackageManager, wanted: Requirement): string {
  const refresh = manager.refresh ? [[manager.program, ...manager.refresh]] : [];
  const commands = [...refresh, installCommand(manager, wanted)];
  return commands.map((words) => [...(isRoot() ? [] : ["sudo"]), ...words].join(" ")).join(" && ");
}

function installCommand(manager: PackageManager, wanted: Requirement): string[] {
  return [manager.program, ...manager.install, ...wanted.packages(manager)];
}

function findManager(): PackageManager | undefined {
  return MANAGERS.find(({ program }) => findPrograms([program]).length > 0);
}

function describe(missing: Need[]): string {
  return new Intl.ListFormat("en").format(missing.map((need) => NEEDS[need]));
}

function isRoot(): boolean {
  return process.getuid?.() === 0;
}
