import type { Format, FormatWriter } from "./format.js";
import { withExtension } from "./names.js";
import { PendingFile } from "./pending-file.js";
import { sharedStemWarning } from "./shared-stem.js";
import type { Layout, Row } from "./sink.js";

interface Parts {
  format: Format;
  writer: FormatWriter;
  data: PendingFile;
  /** For positional formats. */
  description?: { ids: PendingFile; recipe: PendingFile };
  /** In the order of publishing: the data file is last, so whoever finds it finds its sidecars. */
  files: PendingFile[];
}

/** One data file and its sidecars. */
export class ResultFiles {
  readonly #parts: Parts;

  private constructor(parts: Parts) {
    this.#parts = parts;
  }

  static async create(path: string, format: Format, layout: Layout): Promise<ResultFiles> {
    const data = await PendingFile.create(path);
    const files = [data];
    const sidecar = async (extension: string) => {
      const file = await PendingFile.create(withExtension(path, extension));
      files.unshift(file);
      return file;
    };
    try {
      const description = format.positional
        ? { ids: await sidecar(".ids"), recipe: await sidecar(".recipe.json") }
        : undefined;
      return new ResultFiles({ format, data, description, files, writer: await format.open(data, layout, sidecar) });
    } catch (error) {
      for (const file of files) await file.discard();
      throw error;
    }
  }

  async write(row: Row): Promise<void> {
    await this.#parts.writer.write(row);
    await this.#parts.description?.ids.append(idLine(row.id));
  }

  /** Does all that can fail for lack of space. */
  async seal(recipe: object | undefined): Promise<void> {
    await this.#parts.writer.finish?.();
    await this.#parts.description?.recipe.append(`${JSON.stringify(recipe, null, 2)}\n`);
    for (const file of this.#parts.files) await file.seal();
  }

  async publish(warn: (message: string) => void): Promise<void> {
    const { data, format, description, files } = this.#parts;
    const warning = await sharedStemWarning(data.path, format, Object.values(description ?? {}));
    for (const file of files) await file.publish();
    if (warning) warn(warning);
  }

  async discard(): Promise<void> {
    for (const file of this.#parts.files) await file.discard();
  }
}

/** An id that any program might take for several lines is written as a JSON string, as is one that looks like one. */
function idLine(id: string): string {
  if (!/^"|[\p{Cc}\u2028\u2029]/u.test(id)) return `${id}\n`;
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(id).replace(/[\p{Cc}\u2028\u2029]/gu, escaped)}\n`;
}
