// Audio that a shell command writes, as Kaldi and Lhotse allow.

import { spawn } from "node:child_process";
import { abortError, type DeferredAudio, onAbort, onExit, SpeechError, throwIfAborted } from "../core/index.js";
import type { ListingOptions } from "./listing.js";

const MOST_OUTPUT_BYTES = 2 ** 31;
const KEPT_ERROR_CHARACTERS = 300;

/** Makes audio from a command's output. The command does not run until the audio is loaded. */
export function commandAudio(command: string, { audioRoot }: Pick<ListingOptions, "audioRoot">): DeferredAudio {
  const place = `\`${command}\``;
  return { place, load: (signal) => run(command, place, audioRoot, signal) };
}

export function commandRefusal(where: string, command: string): SpeechError {
  const problem = `The audio is a shell command, \`${command}\`, which was not run.`;
  const cure = "If you trust the manifest, give --allow-commands; otherwise name an audio file there.";
  return new SpeechError("AUDIO_UNREADABLE", `${where}: ${problem} ${cure}`);
}

function run(command: string, place: string, cwd: string | undefined, signal?: AbortSignal): Promise<Uint8Array> {
  throwIfAborted(signal);
  return new Promise((resolve, reject) => {
    const fail = (cause: string) =>
      reject(new SpeechError("AUDIO_UNREADABLE", `${place}: ${cause}. Run it by hand, and mend it or its manifest.`));
    if (command.includes("\0")) return fail("The command holds a NUL character");
    // Without pipefail, a first program that dies midway would give half a recording. `detached` makes a process group,
    // so that we can kill the whole pipeline, and Ctrl-C does not reach it and make it look like a failed command.
    const child = spawn("bash", ["-o", "pipefail", "-c", "--", command], {
      cwd,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const kill = () => {
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has ended already.
      }
    };
    const stopWatchingExit = onExit(kill);
    const stopListening = onAbort(signal, () => {
      reject(abortError(signal));
      kill();
    });

    const chunks: Buffer[] = [];
    let size = 0;
    let said = "";
    child.once("error", (error) => fail(`The command can't be started (${error.message})`));
    child.stderr?.setEncoding("utf8").on("data", (text) => (said = (said + text).slice(-KEPT_ERROR_CHARACTERS)));
    child.stdout?.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MOST_OUTPUT_BYTES) return void chunks.push(chunk);
      fail(`The command writes more than ${MOST_OUTPUT_BYTES / 2 ** 30} GiB`);
      kill();
    });
    child.once("close", (status, killer) => {
      stopListening();
      stopWatchingExit();
      if (status === 0) return resolve(Buffer.concat(chunks));
      const lastLine = said.trim().split("\n").at(-1);
      fail(`The command ended with ${killer ?? `status ${status}`}${lastLine ? ` (${lastLine})` : ""}`);
    });
  });
}
