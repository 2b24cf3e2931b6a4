import { createWriteStream } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import yauzl from "yauzl";

/**
 * Unpacks the wanted files of a zip archive into `folder`, and gives their sizes by name. Each appears by rename, so
 * a process that has the old library mapped keeps it. yauzl refuses names that lead out of the folder.
 */
export async function unpack(archive: string, folder: string, wanted: (name: string) => boolean) {
  const sizes = new Map<string, number>();
  const zip = await yauzl.openPromise(archive);
  for await (const entry of zip.eachEntry()) {
    if (entry.fileName.endsWith("/") || !wanted(entry.fileName)) continue;
    const path = join(folder, entry.fileName);
    await mkdir(dirname(path), { recursive: true });
    await pipeline(await zip.openReadStreamPromise(entry), createWriteStream(`${path}.partial`));
    await rename(`${path}.partial`, path);
    sizes.set(entry.fileName, entry.uncompressedSize);
  }
  return sizes;
}
