import { spawn, spawnSync } from "node:child_process";
import { constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { mayAccess } from "./files.js";

/** Every executable of these names on `PATH`, then in `moreFolders`. A name may be a path. */
export function findPrograms(names: string[], moreFolders: string[] = []): string[] {
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), ...moreFolders];
  const paths = folders.flatMap((folder) => names.map((name) => resolve(folder, name)));
  return [...new Set(paths)].filter(isExecutable);
}

/** What a brief command prints, or undefined if it fails. */
export function outputOf(program: string, args: string[], input = ""): string | undefined {
  const { status, stdout } = spawnSync(program, args, { input, encoding: "utf8", timeout: 60_000 });
  return status === 0 ? stdout : undefined;
}

export type Ending = "succeeded" | "failed" | "killed";

/**
 * Runs a command with no input and all its output on our stderr. The output passes through this process, so that
 * if we are killed, the command dies at its next write and does not keep running during the next set-up.
 */
export function runVisibly([program = "", ...args]: string[], env = process.env): Promise<Ending> {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => process.stderr.write(chunk));
  return new Promise((settle, reject) => {
    child.once("error", reject);
    child.once("close", (status, signal) => settle(signal ? "killed" : status === 0 ? "succeeded" : "failed"));
  });
}

function isExecutable(path: string): boolean {
  return mayAccess(path, constants.X_OK) && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
