/** The files at or under `path`, in order and relative to `root`. None if it does not exist. */
export function listFiles(root: string, path: string): string[];

/** A hash of the names and contents of the files at or under `paths`. File times would not survive git or npm. */
export function hashSources(root: string, paths: string[]): string;
