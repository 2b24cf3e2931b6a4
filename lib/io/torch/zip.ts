import { quote } from "../../core/index.js";
import { Cursor } from "../pickle/cursor.js";
import { Unpickler } from "../pickle/reader.js";
import { invalid, unsupported } from "../problems.js";
import type { ByteSource } from "../source.js";
import type { ZipArchive } from "../zip-reader.js";
import { TorchStorage } from "./tensors.js";

/** The zip of `torch.save` and `torch.jit.save`: one folder of any name, with data.pkl and a member per storage. */
export class TorchZip {
  private constructor(
    readonly path: string,
    private readonly zip: ZipArchive,
    private readonly folder: string,
  ) {}

  static of(zip: ZipArchive): TorchZip {
    const { file } = zip;
    const names = [...zip.members.keys()];
    const pickle = names.find((name) => /^([^/]*\/)?data\.pkl$/.test(name));
    if (pickle) return new TorchZip(file.path, zip, pickle.slice(0, -"data.pkl".length));

    if (names.some((name) => name.endsWith("/.data/extern_modules"))) {
      const cure = "Use the file of weights that was saved with it";
      throw unsupported(file.path, "a torch.package archive of Python code", cure);
    }
    throw invalid(file.path, "is a zip archive, but not one that PyTorch wrote", "Unpack it and name the file inside");
  }

  get isTorchScript(): boolean {
    return this.zip.members.has(`${this.folder}constants.pkl`);
  }

  /** A small member by its name within the folder. */
  async record(name: string): Promise<ByteSource | undefined> {
    return this.zip.members.has(this.folder + name) ? this.zip.openVerified(this.folder + name) : undefined;
  }

  /** The saved object. No storage is touched. */
  async load(): Promise<unknown> {
    const byteOrder = await (await this.record("byteorder"))?.head("big".length);
    if (byteOrder?.toString() === "big") {
      throw unsupported(this.path, "big-endian weights", "Load and save it again on a little-endian machine");
    }
    const open = async ({ key, bytes }: TorchStorage) =>
      (await this.zip.open(`${this.folder}data/${key}`)).slice(0, bytes, `storage ${quote(key)}`);
    const cursor = new Cursor(await this.zip.openVerified(`${this.folder}data.pkl`));
    return new Unpickler(cursor, { persistent: (id) => new TorchStorage(this.path, id, open) }).load();
  }
}
