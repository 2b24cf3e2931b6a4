import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { withoutExtension } from "../audio-names.js";
import type { Entry, Labels, ListingOptions } from "../listing.js";
import { readTranscript, type Siblings, SidecarReader } from "../sidecars.js";
import type { Folder } from "../walk.js";
import { LabelTable } from "./label-table.js";
import { PATH_LAYOUTS, type PathLayout, subsetIn, TABLE_LAYOUTS, type TableLayout } from "./table.js";

/** If the user names such a folder, the tables are looked for in the one above it too. */
const AUDIO_FOLDER = /^(clips|wavs?|audio)$/;

/** A folder on the way to the current file that has tables of labels. */
interface Described {
  /** Absolute, with a slash at its end. */
  prefix: string;
  layout: TableLayout;
  files: string[];
  table?: LabelTable;
  /** Whether all of its audio has been looked up, so that the rows that are left have none. */
  isComplete: boolean;
}

/** Gives the files of one walk their labels, by the known layouts and from their sidecars. */
export class FolderLabels {
  readonly #root: string;
  readonly #sidecars: SidecarReader;
  /** Outermost first. */
  readonly #described: Described[] = [];
  readonly #visited = new WeakSet<Folder>();
  #current?: { folder: Folder; layout?: PathLayout; groups?: Record<string, string> };

  constructor(
    private readonly root: string,
    private readonly options: ListingOptions,
  ) {
    this.#root = resolve(root);
    this.#sidecars = new SidecarReader(root, options);
    const above = dirname(this.#root);
    if (AUDIO_FOLDER.test(basename(this.#root))) this.#describe(above, (name) => existsSync(join(above, name)), false);
  }

  /** Call this for each file of the walk, whatever it is. It is synchronous, since it mostly has nothing to do. */
  enter(folder: Folder): void {
    if (this.#current?.folder === folder) return;
    const path = join(this.#root, folder.relative);
    while (this.#described.length > 0 && !`${path}/`.startsWith(this.#described.at(-1)?.prefix ?? ""))
      this.#leave(true);
    this.#visit(folder);
    const layout = PATH_LAYOUTS.find((known) => known.folder.test(path));
    this.#current = { folder, layout, groups: layout?.folder.exec(path)?.groups };
  }

  /** Whether a file of the current folder is one that labels are taken from. */
  uses(path: string, folder: Folder): boolean {
    if (this.#described.some(({ files }) => files.includes(path))) return true;
    // These are VCTK's transcripts.
    return /\/txt\/(\w+)\/\1_\d+\.txt$/.test(path) && folder.parent?.parent?.hasAny("wav") === true;
  }

  /** @param isWhole - Whether all labels are needed, and not just the split. */
  async label(entry: Entry, path: string, siblings: Siblings, isWhole: boolean): Promise<void> {
    const { splits, detail } = this.options;
    const described = this.#described.length > 0;
    if (described && (isWhole || splits || detail === "splits")) Object.assign(entry, await this.#rowOf(path));
    else for (const folder of this.#described) folder.isComplete = false;
    if (isWhole) {
      const { text, speaker, own } = entry;
      await this.#sidecars.labelFile(entry, String(entry.source), siblings);
      // A table goes before a sidecar.
      if (described)
        Object.assign(entry, text && { text }, speaker && { speaker }, own && { own: { ...entry.own, ...own } });
    }
    if (this.#current?.layout) await this.#labelByPath(entry, path, isWhole);
  }

  /** @param isFinished - Whether the walk came to its end. */
  close(isFinished: boolean): void {
    while (this.#described.length > 0) this.#leave(isFinished);
  }

  #visit(folder: Folder): void {
    if (this.#visited.has(folder)) return;
    this.#visited.add(folder);
    if (folder.parent) this.#visit(folder.parent);
    this.#describe(join(this.#root, folder.relative), folder.has, true);
  }

  #describe(folder: string, has: (name: string) => boolean, isComplete: boolean): void {
    const layout = TABLE_LAYOUTS.find(({ tables, beside }) => (!beside || has(`${beside}/`)) && tables.some(has));
    const files = layout?.tables.filter(has).map((name) => join(folder, name));
    if (layout && files) this.#described.push({ prefix: join(folder, "/"), layout, files, isComplete });
  }

  #leave(isFinished: boolean): void {
    const { table, isComplete } = this.#described.pop() ?? {};
    if (isFinished && isComplete) table?.warnOfRowsLeft(this.options);
    table?.close();
  }

  /** The nearest table that has a row for the file counts. A file that turns out to be no table changes nothing. */
  async #rowOf(path: string): Promise<Labels> {
    let nearest: { table: LabelTable; split: string } | undefined;
    for (const described of this.#described.toReversed()) {
      const { prefix, layout } = described;
      described.table ??= await this.#readTables(described);
      if (described.table.isEmpty) continue;
      const inside = path.slice(prefix.length);
      const split = layout.splitOfFile(`${basename(prefix)}/${inside}`);
      const row = described.table.of(withoutExtension(inside), withoutExtension(basename(inside)));
      if (row) return { split, ...row };
      nearest ??= { table: described.table, split };
    }
    if (!nearest) return {};
    const problem = `${nearest.table.place} has no row for ${this.#asGiven(path)}, and perhaps for other files.`;
    const cure = "They are listed without its labels. To leave them out, name the table as the input.";
    this.options.warn?.("no row", `${problem} ${cure}`);
    return { split: nearest.split };
  }

  /** The tables of wanted splits are read first, so that a clip that is in several has the split that was asked for. */
  #readTables({ files, layout: { splitOfTable, isPairs } }: Described): Promise<LabelTable> {
    const tables = files.map((path) => ({ path: this.#asGiven(path), isPairs, split: splitOfTable?.(basename(path)) }));
    const isWanted = ({ split }: { split?: string }) => Number(this.options.splits?.has(split ?? "") ?? false);
    return LabelTable.read(
      tables.toSorted((a, b) => isWanted(b) - isWanted(a)),
      this.options,
    );
  }

  async #labelByPath(entry: Entry, path: string, isWhole: boolean): Promise<void> {
    const { layout, groups } = this.#current ?? {};
    const name = `${groups?.speaker}/${basename(path)}`;
    const match = layout?.file.exec(name);
    if (!layout || !match) return;
    const { speaker, subset, ...own } = { ...groups, ...match.groups };
    // TIMIT's folders may be asked for as they are spelt.
    if (subset)
      entry.split = this.options.splits?.has(subset) && /^(TRAIN|TEST)$/.test(subset) ? subset : subsetIn(subset);
    if (!isWhole) return;
    entry.speaker ??= speaker;
    for (const [field, value] of Object.entries(own).filter(([, value]) => value !== undefined)) {
      this.options.onField?.(field);
      if (this.options.fields?.wants(field)) entry.own = { ...entry.own, [field]: value };
    }
    const transcript =
      layout.transcript && join(dirname(String(entry.source)), name.replace(layout.file, layout.transcript));
    const text = entry.text ?? (transcript && (await readTranscript(transcript, this.options)));
    if (text) entry.text = layout.prefix ? text.replace(layout.prefix, "") : text;
  }

  /** Spells an absolute path from the folder as the user gave that. */
  #asGiven(path: string): string {
    return path.startsWith(join(this.#root, "/")) ? join(this.root, path.slice(this.#root.length)) : path;
  }
}
