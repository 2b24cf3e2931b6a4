// espeak-ng is looked for at each use, not at build time, and only phonemes need it.

import { spawnSync } from "node:child_process";
import { DEFAULT_LANGUAGE, decodeReply, espeakArguments, espeakProgram, type Reply } from "./espeak-program.js";
import type { Finding } from "./finding.js";
import { howToInstallEspeak, installEspeak } from "./system-packages.js";
import { say } from "./terminal.js";

/** The version that the phonemes are tested with. */
const TESTED = "1.51";

/** Whether espeak-ng is missing in a way that installing the system's package would fix. */
export function lacksEspeak(): boolean {
  return !process.env.SPEECHTOK_ESPEAK_LIBRARY && probeEspeak()?.error?.code === "SETUP_REQUIRED";
}

/** Installs espeak-ng if it may, and otherwise says how. It never fails a set-up. */
export async function provideEspeak(yes: boolean): Promise<void> {
  const obstacle = await installEspeak(yes);
  if (!lacksEspeak()) return;
  const reason = obstacle ?? "The system's packages did not provide it.";
  say(`espeak-ng is missing, which only \`phonemize\` and \`voicecraft\` need. ${reason}\n${howToInstallEspeak()}`);
}

export function espeakFinding(): Finding {
  const name = "espeak-ng";
  if (lacksEspeak()) return { name, status: "note", found: "missing: phonemes need it", cure: howToInstallEspeak() };
  const reply = probeEspeak();
  if (!reply) return { name, status: "note", found: "can't be tried yet", cure: "Run `speechtok setup`." };
  if (reply.error) return { name, status: "note", found: reply.error.message };
  const [version, library] = reply.lines;
  const found = `${version}, ${library}`;
  if (version === TESTED) return { name, status: "ok", found };
  return { name, status: "note", found, cure: `Some of its phonemes may differ from those of ${TESTED}.` };
}

/** Undefined if the program is not built, or gives no answer. */
function probeEspeak(): Reply | undefined {
  const { stdout } = spawnSync(espeakProgram(), espeakArguments({ language: DEFAULT_LANGUAGE }), {
    encoding: "utf8",
    timeout: 60_000,
    stdio: ["ignore", "pipe", "ignore"],
  });
  return stdout ? decodeReply(stdout.replace("\0", ""), DEFAULT_LANGUAGE) : undefined;
}
