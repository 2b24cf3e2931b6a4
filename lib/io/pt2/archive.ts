// The zip that torch.export.save writes: a graph in JSON, raw tensors, and extra files. Its pickles are never opened.

import { quote } from "../../core/index.js";
import { LIMITS } from "../limits.js";
import { damaged, unsupported } from "../problems.js";
import type { ByteSource } from "../source.js";
import type { StoredTensor } from "../tensor.js";
import { readJson } from "../text.js";
import type { ZipArchive } from "../zip-reader.js";
import { type Program, parse, SCALAR_TYPES, SCHEMA_VERSION } from "./schema.js";

const SAVE_AGAIN = "Save it with torch.export.save, in PyTorch 2.11 or later";
const PAYLOAD_LISTS = ["weights", "constants"].map((kind) => ({
  folder: `data/${kind}/`,
  list: `data/${kind}/model_${kind}_config.json`,
}));

export class Pt2Archive {
  readonly path: string;
  #payloads: Promise<Map<string, { folder: string; entry: unknown }>> | undefined;

  private constructor(
    private readonly zip: ZipArchive,
    private readonly folder: string,
  ) {
    this.path = zip.file.path;
  }

  /** Undefined if the zip is of another kind. */
  static within(zip: ZipArchive): Pt2Archive | undefined {
    const names = [...zip.members.keys()];
    if (names.some((name) => /(^|\/)data\/aotinductor\//.test(name))) {
      const cure = "It is machine code. Save the ExportedProgram itself, with torch.export.save";
      throw unsupported(zip.file.path, "a package that AOTInductor compiled", cure);
    }
    if (names.some((name) => /(^|\/)serialized_exported_program\.json$/.test(name))) {
      throw unsupported(zip.file.path, "a torch.export program in the layout of an old PyTorch", SAVE_AGAIN);
    }
    const marker = names.find((name) => /^([^/]*\/)?archive_format$/.test(name));
    return marker === undefined ? undefined : new Pt2Archive(zip, marker.slice(0, -"archive_format".length));
  }

  /** A small member by its name within the folder. */
  async record(name: string): Promise<ByteSource | undefined> {
    return this.zip.members.has(this.folder + name) ? this.zip.openVerified(this.folder + name) : undefined;
  }

  async program(): Promise<Program> {
    const { path } = this;
    const byteOrder = await (await this.record("byteorder"))?.head("big".length);
    if (byteOrder?.toString() === "big") {
      throw unsupported(path, "big-endian weights", "Export it again on a little-endian machine");
    }
    const record = await this.record("models/model.json");
    if (!record) throw unsupported(path, 'a package with no program named "model"', SAVE_AGAIN);
    const json = await readJson(record, "graph", LIMITS.graphBytes);
    const { major, minor } = parse(path, "version", json.schema_version);
    const known = SCHEMA_VERSION;
    if (major !== known.major || minor > known.minor) {
      const cure = `This release reads up to ${known.major}.${known.minor}, which PyTorch 2.16 writes. Update speechtok, or export with that`;
      throw unsupported(path, `a graph of schema ${major}.${minor}`, major < known.major ? SAVE_AGAIN : cure);
    }
    return parse(path, "program", json);
  }

  async has(name: string): Promise<boolean> {
    return (await this.#allPayloads()).has(name);
  }

  /** A parameter, buffer or constant, by its name in the module. */
  async tensor(name: string): Promise<StoredTensor> {
    const { path } = this;
    const found = (await this.#allPayloads()).get(name);
    if (!found) throw damaged(path, `it lacks the tensor ${quote(name)}`);
    const { path_name, use_pickle, tensor_meta } = parse(path, "payload", found.entry);
    if (use_pickle) {
      const cure = "A pickle can run code, so it is never opened. Give the model plain tensors, and export again";
      throw unsupported(path, `${quote(name)} as a pickled object`, cure);
    }
    const { dtype, sizes, strides, storage_offset } = parse(path, "storedMeta", tensor_meta);
    return {
      dtype: SCALAR_TYPES.get(dtype)?.name ?? `the type numbered ${dtype}`,
      shape: sizes,
      strides,
      offset: storage_offset,
      storage: () => this.zip.open(this.folder + found.folder + path_name),
    };
  }

  #allPayloads() {
    this.#payloads ??= this.#readPayloads();
    return this.#payloads;
  }

  async #readPayloads() {
    const payloads = new Map<string, { folder: string; entry: unknown }>();
    for (const { folder, list } of PAYLOAD_LISTS) {
      const record = await this.record(list);
      if (!record) throw unsupported(this.path, "a torch.export program whose weights are pickled", SAVE_AGAIN);
      const entries = parse(this.path, "payloads", (await readJson(record, "list of tensors")).config);
      for (const [name, entry] of Object.entries(entries)) payloads.set(name, { folder, entry });
    }
    return payloads;
  }
}
