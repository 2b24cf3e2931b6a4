import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { espeakFinding } from "../../dist/setup/espeak.js";
import { findToolchain } from "../../dist/setup/toolchain.js";
import { scratch, skip } from "./files.js";

let finding;

/** Skips the running test unless espeak-ng is here, in the version that gave the expected phonemes. */
export function requireEspeak() {
  finding ??= espeakFinding();
  if (finding.status !== "ok") skip(this, `espeak-ng: ${finding.found}`);
}

/** Gives each text back as its own phonemes, but for those that make it misbehave. */
const FAULTY_LIBRARY = `#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
extern "C" {
const char* voice[] = {"English", "\\5en-us", "en"};
const void* voices[] = {voice, nullptr};
void espeak_ng_InitializePath(const char*) {}
int espeak_ng_Initialize(void*) { return 0; }
const void* espeak_ListVoices(void*) { return voices; }
int espeak_SetVoiceByName(const char*) { return 0; }
const char* espeak_Info(void*) { return "0.0"; }
const char* espeak_TextToPhonemes(const char** rest, int, int) {
  const char* text = *rest;
  puts("chatter");
  fflush(stdout);
  if (strstr(text, "crash")) raise(SIGSEGV);
  if (strstr(text, "parent")) kill(getppid(), SIGKILL);
  if (strstr(text, "hang") || strstr(text, "parent")) pause();
  if (!strstr(text, "endless")) *rest = nullptr;
  return text;
}
}`;

let faulty;

/** The environment in which that library stands in for espeak-ng. */
export function faultyEspeak() {
  if (!faulty) {
    faulty = join(scratch(), "faulty.so");
    execFileSync(findToolchain().compiler, ["-shared", "-fPIC", "-o", faulty, "-xc++", "-"], { input: FAULTY_LIBRARY });
  }
  return { SPEECHTOK_ESPEAK_LIBRARY: faulty };
}
