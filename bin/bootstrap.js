// The part of set-up that comes before lib/ can run: npm packages, and the compilation of lib/ itself.
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { bundle, needsBundling } from "./bundle.js";
import { withLock } from "./lock.js";
import { hashSources, listFiles } from "./source-hash.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const DIST = join(ROOT, "dist");
const STAMP = ".sources";
/** The file by which bin/speechtok.js judges that dist/ is there. */
const ENTRY = "cli/main.js";

export async function bootstrap() {
  // When speechtok is installed as a dependency, the host project manages its packages.
  const isClone = existsSync(join(ROOT, "package-lock.json")) && !ROOT.split(sep).includes("node_modules");
  const needsPackages = () => isClone && !packagesMatchLockfile();
  const needsCompiling = () =>
    !existsSync(join(DIST, ENTRY)) || (isClone && readOr(join(DIST, STAMP)) !== sourceStamp());
  if (!needsPackages() && !needsCompiling() && !(isClone && needsBundling(ROOT))) return;
  const work = async () => {
    if (needsPackages()) await npm("Installing npm packages", ROOT, ["ci", "--include=dev"]);
    // As a dependency, skip type checks: the code was checked before, and the host project lacks the typings.
    if (needsCompiling()) await (isClone ? compile(ROOT, []) : compile(await installCompiler(), ["--noCheck"]));
    if (isClone && needsBundling(ROOT)) await bundle(ROOT);
  };
  await withLock(join(ROOT, "build/bootstrap.lock"), work, {
    onWait: () => console.error("Waiting for another set-up"),
  });
}

function packagesMatchLockfile() {
  // npm writes this record last, so an interrupted install has none.
  const installed = JSON.parse(readOr(join(ROOT, "node_modules/.package-lock.json"), "{}")).packages ?? {};
  const locked = Object.entries(JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8")).packages);
  return locked.every(
    ([path, { version, optional }]) =>
      path === "" || optional || (installed[path]?.version === version && existsSync(join(ROOT, path, "package.json"))),
  );
}

function sourceStamp() {
  return hashSources(ROOT, ["lib", "tsconfig.json", "package-lock.json"]);
}

/** An install from a git URL has neither dist/ nor TypeScript, so TypeScript is installed in a folder of its own. */
async function installCompiler() {
  const folder = join(ROOT, "build/compiler");
  const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const needed = Object.entries(devDependencies).filter(([name]) => name === "typescript" || name === "@types/node");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, "package.json"),
    JSON.stringify({ private: true, dependencies: Object.fromEntries(needed) }),
  );
  await npm("Installing the TypeScript compiler", folder, ["install"]);
  return folder;
}

/** Compiles elsewhere and then moves each file, so that dist/ stays usable after a failure or an interruption. */
async function compile(compilerHome, flags) {
  const stamp = sourceStamp();
  const modules = join(compilerHome, "node_modules");
  const next = join(ROOT, "build/dist-next");
  rmSync(next, { recursive: true, force: true });
  const tsc = [
    join(modules, "typescript/bin/tsc"),
    "-p",
    ROOT,
    "--outDir",
    next,
    "--typeRoots",
    join(modules, "@types"),
  ];
  await runStep("Compiling TypeScript", process.execPath, [...tsc, ...flags], ROOT);

  const fresh = listFiles(next, ".").sort((a, b) => Number(a === ENTRY) - Number(b === ENTRY));
  rmSync(join(DIST, STAMP), { force: true });
  for (const file of fresh) {
    mkdirSync(dirname(join(DIST, file)), { recursive: true });
    renameSync(join(next, file), join(DIST, file));
  }
  for (const file of listFiles(DIST, ".")) if (!fresh.includes(file)) rmSync(join(DIST, file));
  writeFileSync(join(DIST, STAMP), stamp);
  rmSync(next, { recursive: true });
}

/** The explicit prefix keeps npm from walking up to a project or workspace around us. */
function npm(title, folder, args) {
  const flags = ["--prefix", folder, "--global=false", "--ignore-scripts", "--no-audit", "--no-fund"];
  return runStep(title, "npm", [...args, ...flags], folder);
}

/** Runs a program with all its output on stderr, because stdout may be redirected to a file of tokens. */
function runStep(title, program, args, cwd) {
  console.error(title);
  return new Promise((resolve, reject) => {
    spawn(program, args, { cwd, stdio: ["ignore", 2, 2] })
      .once("error", (error) => reject(new Error(`${title} failed: could not run ${program} (${error.code}).`)))
      .once("exit", (status) => (status === 0 ? resolve() : reject(new Error(`${title} failed; see above.`))));
  });
}

function readOr(path, fallback = "") {
  return existsSync(path) ? readFileSync(path, "utf8") : fallback;
}
