import { codebookRows, type Format } from "./format.js";

/** RepCodec's `tokens`: a manifest with tokens in place of each sample count. Each further codebook adds a column. */
export function repcodecTokens(root: string): Format {
  return {
    holds: ["tokens"],
    positional: false,
    async open(file, layout) {
      await file.append(`${root}\n`);
      return {
        write(row) {
          const columns = codebookRows(row, layout).map((tokens) => tokens.join(" "));
          return file.append(`${row.manifest?.path ?? row.id}\t${columns.join("\t")}\n`);
        },
      };
    },
  };
}
