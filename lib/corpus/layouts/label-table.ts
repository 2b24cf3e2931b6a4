import { posix } from "node:path";
import { counted, quote, SpeechError } from "../../core/index.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import { listLabelsOfTable } from "../dataset/file.js";
import type { Entry, Labels, ListingOptions } from "../listing.js";
import { isJson } from "../manifests/json.js";
import { listJsonRows } from "../manifests/json-rows.js";
import { readPairs } from "../manifests/kaldi.js";
import { lhotseKind, listLhotse } from "../manifests/lhotse.js";
import { listLjSpeech, resemblesLjSpeech } from "../manifests/ljspeech.js";
import { isBareList, isTable, listTable } from "../manifests/table.js";
import { hasParquetExtension } from "../parquet/file.js";
import { StringMap } from "../string-map.js";

const SETTLE_EVERY = 4096;
/** NeMo marks the further segments of a tar member in this way. */
const NEMO_REPEAT = /-sub\d+$/;

export interface LabelFile {
  path: string;
  /** The split of its rows, unless they name their own. */
  split?: string;
  /** Set if each line is an id, white space and a text. */
  isPairs?: boolean;
}

/** The labels of audio that is found otherwise, as by a folder's walk. Of two rows for one file, the first counts. */
export class LabelTable {
  readonly #rows = new StringMap();
  #found = 0;

  private constructor(
    /** How messages name its files. */
    readonly place: string,
  ) {}

  /** Tokens don't need labels, so a file or a row that can't be read only gets a warning. */
  static async read(files: readonly LabelFile[], options: ListingOptions): Promise<LabelTable> {
    const table = new LabelTable(files.map(({ path }) => path).join(", "));
    for (const file of files) {
      const complain = ({ message }: SpeechError) =>
        options.warn?.(`labels ${file.path}`, `Labels are left out. ${message}`);
      try {
        await table.#add(file, { ...options, asLabels: true, detail: undefined, takesPack: undefined }, complain);
      } catch (error) {
        if (!(error instanceof SpeechError && ["MANIFEST_INVALID", "NO_INPUT"].includes(error.code))) throw error;
        complain(error);
      }
    }
    return table;
  }

  get isEmpty(): boolean {
    return this.#rows.size === 0;
  }

  /** @param keys - The names that the audio may have in the table, without its extension, likeliest first. */
  of(...keys: string[]): Labels | undefined {
    for (const key of keys) {
      const row = this.#rows.get(key);
      if (row === undefined) continue;
      this.#found++;
      return JSON.parse(row);
    }
    return undefined;
  }

  /** Once all the audio has been asked about, says so if rows are left whose audio is not there. */
  warnOfRowsLeft({ warn }: ListingOptions): void {
    const left = this.#rows.size - this.#found;
    if (left <= 0) return;
    const cure = "Name the table as the input to have each of them reported.";
    warn?.("rows left", `${this.place}: For ${counted(left, "row")} there is no audio in the folder. ${cure}`);
  }

  close(): void {
    this.#rows.close();
  }

  async #add(file: LabelFile, options: ListingOptions, complain: (error: SpeechError) => void): Promise<void> {
    const repeats = file.split === undefined;
    let count = 0;
    for await (const { source, error, split = file.split, text, speaker, own } of rowsOf(file, options)) {
      const key = keyOf(String(source));
      const isKnown = this.#rows.has(key);
      if (error) complain(error);
      else if (!isKnown) this.#rows.set(key, JSON.stringify({ split, text, speaker, own }));
      if (!error && repeats && (isKnown || (NEMO_REPEAT.test(key) && this.#rows.has(key.replace(NEMO_REPEAT, ""))))) {
        const cure =
          "Only the first labels that file, which is read whole. Name the table as the input to have them all.";
        options.warn?.(
          `repeats ${file.path}`,
          `${file.path}: Several rows are about ${quote(String(source))}. ${cure}`,
        );
      }
      if (++count % SETTLE_EVERY === 0) await this.#rows.settle();
    }
  }
}

function keyOf(written: string): string {
  const path = /\\|\.\/|\/\//.test(written) ? posix.normalize(written.replaceAll("\\", "/")) : written;
  // An absolute path is that of the machine that made the corpus.
  const name = /^(\/|[a-z]:\/)/i.test(path) ? posix.basename(path) : path;
  return hasAudioExtension(name) ? withoutExtension(name) : name;
}

async function* rowsOf({ path, isPairs }: LabelFile, options: ListingOptions): AsyncGenerator<Entry> {
  if (isPairs) {
    for await (const pairs of readPairs(path, options)) {
      for (const [id, text] of pairs) yield { id, split: undefined, source: id, text: text || undefined };
    }
  } else if (hasParquetExtension(path)) yield* listLabelsOfTable(path, options);
  else if (await lhotseKind(path)) yield* listLhotse(path, options);
  else if (await isJson(path)) yield* listJsonRows(path, options);
  else if ((await isTable(path, options)) || (await isBareList(path, options))) yield* listTable(path, options);
  else yield* ((await resemblesLjSpeech(path, options)) ? listLjSpeech : listTable)(path, options);
}
