// A Parquet file as a table of typed columns.

import { type RowGroup as ParquetGroup, parquetSchema, type SchemaTree } from "hyparquet";
import type { RowGroup, TypedColumn, TypedTable } from "../dataset/typed-table.js";
import type { AudioLoader } from "./audio-loader.js";
import { asDamage, type ParquetFile } from "./file.js";
import { type Column, chunkOf, readFooter } from "./footer.js";
import { openLabels } from "./labels.js";

/** The most row groups whose labels are read at once. Batches grow from one, since many listings end in the first. */
const MAX_GROUPS_AHEAD = 16;

/** @throws {@link SpeechError} with an `AUDIO_` code if the file is at fault. */
export async function openParquet(file: ParquetFile, loader: AudioLoader): Promise<TypedTable> {
  try {
    const footer = await readFooter(file);
    const root = parquetSchema(footer);
    const groups = footer.row_groups.filter((group) => group.num_rows > 0);
    const pathTo = ({ positions }: TypedColumn): Column => {
      const path = [root];
      for (const position of positions) path.push(path.at(-1)?.children[position] as SchemaTree);
      return path;
    };
    return {
      file,
      format: "Parquet",
      columns: root.children.map((node, position) => columnOf(node, [position])),
      description: footer.key_value_metadata?.find(({ key }) => key === "huggingface")?.value,
      isEmpty(column) {
        const [group] = groups;
        const path = leafOf(pathTo(column))
          .slice(1)
          .map(({ element }) => element.name)
          .join("\0");
        const chunk = group?.columns.find(({ meta_data }) => meta_data?.path_in_schema?.join("\0") === path);
        return (
          column.kind === "bytes" && group !== undefined && chunk?.meta_data?.statistics?.null_count === group.num_rows
        );
      },
      groups: (wanted) =>
        readGroups(groups, async (group) => {
          if (!wanted) return () => ({ values: [] });
          const leaf = wanted.audio && leafOf(pathTo(wanted.audio));
          const chunk = leaf && chunkOf(group, leaf);
          const valuesAt = await openLabels(file, group, wanted.columns.map(pathTo));
          return async (row) => ({
            values: await valuesAt(row),
            audio: chunk && (async (signal) => loader.load(chunk, row, await file.fetch(signal))),
          });
        }),
    };
  } catch (error) {
    throw asDamage(file.place, error);
  }
}

async function* readGroups(
  groups: ParquetGroup[],
  open: (group: ParquetGroup) => Promise<RowGroup["rowAt"]>,
): AsyncGenerator<RowGroup> {
  for (let first = 0; first < groups.length; ) {
    const batch = groups.slice(first, first + Math.min(Math.max(first, 1), MAX_GROUPS_AHEAD));
    const opened = batch.map((group) => ({ rows: Number(group.num_rows), opening: open(group) }));
    // Avoid unhandled rejections. Each failure is reported for the rows of its group.
    for (const { opening } of opened) opening.catch(() => {});
    for (const { rows, opening } of opened) yield { rows, rowAt: async (row) => (await opening)(row) };
    first += batch.length;
  }
}

/** Goes down through the groups that wrap a list's items. */
function leafOf(column: Column): Column {
  const child = column.at(-1)?.children[0];
  return child ? leafOf([...column, child]) : column;
}

function columnOf(node: SchemaTree, positions: number[]): TypedColumn {
  const kind = kindOf(node);
  const children = kind === "struct" ? node.children.map((child, at) => columnOf(child, [...positions, at])) : [];
  return {
    name: node.element.name,
    kind,
    children,
    hasBytes: hasBytes(node),
    isFloat32: node.element.type === "FLOAT",
    positions,
  };
}

function kindOf(node: SchemaTree): TypedColumn["kind"] {
  const { type, repetition_type, converted_type, logical_type } = node.element;
  const annotation = logical_type?.type ?? converted_type;
  if (repetition_type === "REPEATED" || annotation === "LIST") {
    const path = leafOf([node]);
    const isFlat = path.filter(({ element }) => element.repetition_type === "REPEATED").length === 1;
    const isNumber = ["FLOAT", "DOUBLE", "INT32", "INT64"].includes(path.at(-1)?.element.type ?? "");
    return isFlat && isNumber && path.every(({ children }) => children.length < 2) ? "samples" : "other";
  }
  if (node.children.length > 0) return annotation === undefined ? "struct" : "other";
  if (annotation === "UTF8" || annotation === "STRING") return "text";
  if (type === "BYTE_ARRAY") return annotation === undefined ? "bytes" : "other";
  if (type === "FLOAT" || type === "DOUBLE") return "float";
  return (type === "INT32" || type === "INT64") && !/DATE|TIME|DECIMAL/.test(annotation ?? "") ? "integer" : "other";
}

function hasBytes({ element: { type, converted_type, logical_type }, children }: SchemaTree): boolean {
  return children.some(hasBytes) || (/BYTE_ARRAY/.test(type ?? "") && !converted_type && !logical_type);
}
