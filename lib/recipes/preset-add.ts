import { constants, statSync } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { withLock } from "../../bin/lock.js";
import { messageOf, SpeechError, usageError } from "../core/index.js";
import { hashFile } from "../io/checksum.js";
import { checkContent, type FileRole, type HubFile, type Preset, type PublishedFile, partsOf } from "./preset.js";
import { listPresets, localPath } from "./presets.js";

interface Slot {
  role: FileRole;
  part: PublishedFile | HubFile;
}

export interface AddedFile {
  source: string;
  role: FileRole;
  /** Whether a published hash vouches for it, rather than its looks alone. */
  verified: boolean;
}

/** Copies files that the user fetched into the cache, as parts of a preset. If one is refused, none is copied. */
export async function addPresetFiles(preset: Preset, sources: string[]): Promise<AddedFile[]> {
  if (slotsOf(preset).length === 0) {
    throw usageError(`${preset.name} takes no files. Run: speechtok models pull ${preset.name}`);
  }
  const matches: (Slot & { source: string })[] = [];
  for (const source of sources) {
    const slot = await identify(preset, source);
    const rival = matches.find(({ role }) => role === slot.role);
    if (rival) throw usageError(`Both ${rival.source} and ${source} would be the ${slot.role}. Name one.`);
    matches.push({ ...slot, source });
  }
  for (const { source, part } of matches) await copyIntoPlace(source, localPath(part));
  return matches.map(({ source, role, part }) => ({ source, role, verified: part.sha256 !== null }));
}

function slotsOf(preset: Preset): Slot[] {
  return partsOf(preset).flatMap(({ role, part }) =>
    part.source === "url" || part.source === "hub-file" ? [{ role, part }] : [],
  );
}

/** Finds which of the preset's files this is: by its hash, else by its name, else by its content. */
async function identify(preset: Preset, source: string): Promise<Slot> {
  if (!statSync(source, { throwIfNoEntry: false })?.isFile()) {
    throw new SpeechError("MODEL_NOT_FOUND", `${source} is not a file.`);
  }
  const sha256 = await hashFile(source, "sha256");
  const slots = slotsOf(preset);
  const hasHash = ({ part }: Slot) => part.sha256 === sha256;
  const hasName = ({ part }: Slot) => part.file === basename(source);
  const verified = slots.find(hasHash);
  if (verified) return verified;
  const named = slots.find(hasName);
  // Models of one size look alike inside, and a mix-up would give plausible tokens.
  const owner = listPresets().find((other) =>
    slotsOf(other).some((slot) => hasHash(slot) || (!named && hasName(slot))),
  );
  if (owner) {
    const wanted = slots.map(({ part }) => part.file).join(" and ");
    throw new SpeechError("MODEL_MISMATCH", `${source} belongs to ${owner.name}; ${preset.name} takes ${wanted}.`);
  }
  const problems: string[] = [];
  for (const slot of named ? [named] : slots) {
    const { file, sha256: expected } = slot.part;
    const problem = expected
      ? `${source} is not ${file}: its SHA-256 is ${sha256}, but ${expected} was expected.`
      : await checkContent(preset, slot.role, source).catch(messageOf);
    if (!problem) return slot;
    problems.push(problem);
  }
  throw new SpeechError("MODEL_MISMATCH", problems.join("\n"));
}

async function copyIntoPlace(source: string, destination: string): Promise<void> {
  try {
    await mkdir(dirname(destination), { recursive: true });
    // The lock that a download of the same file would hold.
    await withLock(`${destination}.lock`, async () => {
      // A copy, not a link: the preset's tokens must not change when the user's file does.
      await copyFile(source, `${destination}.copy`, constants.COPYFILE_FICLONE);
      await rename(`${destination}.copy`, destination);
    });
  } catch (cause) {
    const message = `Could not copy ${source} into the cache: ${messageOf(cause)}. SPEECHTOK_CACHE can name another.`;
    throw new SpeechError("OUTPUT_FAILED", message, { cause });
  }
}
