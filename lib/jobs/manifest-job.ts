// Writes the manifests of a folder as fairseq's wav2vec_manifest.py does, but in sorted order.

import { realpath, stat } from "node:fs/promises";
import { basename, extname, join, relative } from "node:path";
import { isBadInput, messageOf, SpeechError, systemCodeOf } from "../core/index.js";
import { pythonRandom } from "../core/python-random.js";
import { type Found, walk } from "../corpus/walk.js";
import { countFrames } from "../engine/audio.js";
import { PendingFile } from "../io/pending-file.js";

/** Headers are read this many at a time, which hides the delay of a network disk. */
const FILES_AT_ONCE = 32;

export interface ManifestJob {
  root: string;
  dest: string;
  /** The extension, without its dot. It may hold a shell's wildcards. */
  ext: string;
  /** A fraction, despite its name. */
  validPercent: number;
  seed: bigint;
  pathMustContain?: string;
}

export interface ManifestTally {
  files: { path: string; rows: number }[];
  setAside: number;
}

/** A file's row, or why it has none. A folder that can't be read is no file, and takes no random draw. */
type Measured = { row: string; error?: undefined } | { error: SpeechError; folder?: true };

/** Writes train.tsv and, if asked, valid.tsv. If it throws, no output has been touched. */
export async function runManifestJob(job: ManifestJob, setAside: (error: SpeechError) => void): Promise<ManifestTally> {
  const name = namePattern(job.ext);
  const root = await realRoot(job.root);
  const random = pythonRandom(job.seed);
  const outputs: { file: PendingFile; rows: number }[] = [];
  const open = async (split: string) => {
    const output = { file: await PendingFile.create(join(job.dest, `${split}.tsv`)), rows: 0 };
    outputs.push(output);
    await output.file.append(`${root}\n`);
    return output;
  };

  try {
    const train = await open("train");
    const valid = job.validPercent > 0 ? await open("valid") : train;
    let failures = 0;
    for await (const measured of measureAll(root, name, job.pathMustContain)) {
      if (measured.error) {
        // A bad file still uses up a random number, so that mending it moves no other file between the manifests.
        if (!measured.folder) random();
        failures++;
        setAside(measured.error);
      } else {
        const output = random() > job.validPercent ? train : valid;
        await output.file.append(measured.row);
        output.rows++;
      }
    }
    if (train.rows + valid.rows === 0) throw nothingToList(job, failures);
    for (const { file } of outputs) await file.seal();
    for (const { file } of outputs) await file.publish();
    return { files: outputs.map(({ file, rows }) => ({ path: file.path, rows })), setAside: failures };
  } finally {
    for (const { file } of outputs) await file.discard();
  }
}

async function* measureAll(root: string, name: RegExp, fragment = ""): AsyncGenerator<Measured> {
  const measure = async ({ relative: listed, error }: Found): Promise<Measured | undefined> => {
    const path = join(root, listed);
    const target = await realpath(path).catch(() => path);
    if (!target.includes(fragment)) return undefined;
    if (error) return { error };
    const written = relative(root, target);
    if (/\p{Cc}/u.test(written)) return { error: unwritable(target, "AUDIO_UNREADABLE") };
    try {
      return { row: `${written}\t${await countFrames(path)}\n` };
    } catch (cause) {
      if (cause instanceof SpeechError && isBadInput(cause)) return { error: cause };
      throw cause;
    }
  };
  const batch: Found[] = [];
  const flush = async () => (await Promise.all(batch.splice(0).map(measure))).filter((item) => item !== undefined);

  for await (const found of walk(root, { enter: () => true, onSkipped: () => {} })) {
    if (name.test(basename(found.relative))) {
      if (batch.push(found) === FILES_AT_ONCE) yield* await flush();
    } else if (found.error && mayBeFolder(found)) {
      yield { error: found.error, folder: true };
    }
  }
  yield* await flush();
}

/** A broken link with an extension is taken to have led to a file. */
function mayBeFolder({ relative: listed, opaque, error }: Found): boolean {
  return opaque === true && (error?.code !== "AUDIO_NOT_FOUND" || extname(listed) === "");
}

/** The original puts the extension into a glob, so case counts and `*`, `?` and `[...]` work. */
function namePattern(ext: string): RegExp {
  const source = ext
    .replace(/^\./, "")
    .replace(/\[(!?)(\w+)\]|(\*+)|(\?)|[$()+.[\\\]^{|}]/g, (text, not, set, any, one) => {
      if (set) return `[${not ? "^" : ""}${set}]`;
      return any ? ".*" : one ? "." : `\\${text}`;
    });
  return new RegExp(`\\.${source}$`, "su");
}

async function realRoot(given: string): Promise<string> {
  let root: string;
  try {
    root = await realpath(given);
    if (!(await stat(root)).isDirectory()) throw new Error("it is a file");
  } catch (cause) {
    const reason = systemCodeOf(cause) === "ENOENT" ? "it does not exist" : messageOf(cause);
    throw new SpeechError("NO_INPUT", `${given}: Can't list it (${reason}). Name the audio's folder.`, { cause });
  }
  if (/\p{Cc}|\s$/u.test(root)) throw unwritable(root, "NO_INPUT");
  return root;
}

function unwritable(path: string, code: "AUDIO_UNREADABLE" | "NO_INPUT"): SpeechError {
  const cause = "A manifest can't hold a path with a tab, a line break, another control character or a final space.";
  return new SpeechError(code, `${JSON.stringify(path)}: ${cause} Rename it.`);
}

function nothingToList({ root, ext, pathMustContain }: ManifestJob, failures: number): SpeechError {
  const files = `*.${ext} file under ${root}${pathMustContain ? ` with "${pathMustContain}" in its path` : ""}`;
  const message =
    failures > 0
      ? `No ${files} can be read, so no manifest was written. Mend the files named above.`
      : `There is no ${files}, so no manifest was written. Check the folder, and --ext, in which case counts.`;
  return new SpeechError("NO_INPUT", message);
}
