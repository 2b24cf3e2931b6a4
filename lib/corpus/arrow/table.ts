// An Arrow file as a table of typed columns.
//
// Arrow's columns are used where they lie, without decoding. So a batch is given to the library with a body of zeros,
// which takes no memory, and then only the wanted columns are read into it. The audio is left in the file.

import { type Batch, type DataType, type Field, Precision, Type, tableFromIPC } from "@uwdata/flechette";
import { SpeechError } from "../../core/index.js";
import type { RowGroup, TypedColumn, TypedRow, TypedTable } from "../dataset/typed-table.js";
import { asDamage, type ParquetFile } from "../parquet/file.js";
import { type Message, readMessages } from "./messages.js";

const DECODING = { useBigInt: true, useDate: true };
const BYTES: number[] = [Type.Binary, Type.LargeBinary];
const LISTS: number[] = [Type.List, Type.LargeList];

type View = ArrayBufferView & ArrayLike<number | bigint>;
/** The parts of the library's batch that its typings leave loose. */
interface Column extends Pick<Batch<unknown>, "at" | "length" | "type"> {
  validity?: View;
  offsets?: View;
  sizes?: View;
  values?: View;
  data?: View[];
  children?: Column[];
}

/** @throws {@link SpeechError} with an `AUDIO_` code if the file is at fault. */
export async function openArrow(file: ParquetFile, path: string): Promise<TypedTable> {
  try {
    const { value: schema } = await readMessages(file).next();
    if (schema?.kind !== "schema") throw new Error("it does not start with a schema");
    const { fields, metadata } = tableFromIPC([schema.head]).schema;
    return {
      file,
      format: "Arrow",
      columns: fields.map((field, position) => columnOf(field, [position])),
      description: metadata?.get("huggingface"),
      isEmpty: () => false,
      groups: (wanted) => readBatches(file, path, wanted),
    };
  } catch (error) {
    throw asDamage(file.place, error, "Arrow");
  }
}

async function* readBatches(
  file: ParquetFile,
  path: string,
  wanted: Parameters<TypedTable["groups"]>[0],
): AsyncGenerator<RowGroup> {
  const preamble: Uint8Array[] = [];
  for await (const message of readMessages(file)) {
    const { kind, offset, head, bodyBytes, rows } = message;
    if (message.isCompressed) {
      const cure = 'Write it again with compression="uncompressed", or as Parquet.';
      throw new SpeechError(
        "AUDIO_UNREADABLE",
        `${path}: This is compressed Arrow or Feather, which is not read. ${cure}`,
      );
    }
    if (kind !== "records") preamble.push(await file.peek(offset, head.length + bodyBytes));
    else if (!wanted) yield { rows, rowAt: () => ({ values: [] }) };
    else {
      const rowAt = await openBatch(file, path, preamble, message, wanted).catch(
        (error) => () => Promise.reject(error),
      );
      yield { rows, rowAt };
    }
  }
}

async function openBatch(
  file: ParquetFile,
  path: string,
  preamble: Uint8Array[],
  { offset, head, bodyBytes, rows }: Message,
  wanted: { columns: TypedColumn[]; audio?: TypedColumn },
): Promise<RowGroup["rowAt"]> {
  const bytes = new Uint8Array(head.length + bodyBytes);
  bytes.set(head);
  const table = tableFromIPC([...preamble, bytes], DECODING);
  const pathTo = ({ positions: [top = 0, ...inner] }: TypedColumn) => {
    const path = [table.getChildAt(top).data[0] as Column];
    for (const position of inner) path.push(path.at(-1)?.children?.[position] as Column);
    return path;
  };
  const fill = async (...views: (View | undefined)[]) => {
    for (const view of views)
      if (view?.byteLength) bytes.set(await file.peek(offset + view.byteOffset, view.byteLength), view.byteOffset);
  };
  const fillWhole = async (column: Column) => {
    await fill(column.validity, column.offsets, column.sizes, column.values, ...(column.data ?? []));
    requireWithin(column, bodyBytes);
    for (const child of column.children ?? []) await fillWhole(child);
  };

  const columns = wanted.columns.map(pathTo);
  const audio = wanted.audio && pathTo(wanted.audio);
  for (const path of [...columns, ...(audio ? [audio] : [])]) {
    if (path.some(({ length }) => length !== rows)) throw new Error("a column has a wrong length");
    await fill(...path.map(({ validity }) => validity));
  }
  for (const path of columns) await fillWhole(path.at(-1) as Column);
  const data = audio?.at(-1);
  await fill(data?.offsets);
  if (data) requireWithin(data, bodyBytes);

  const audioAt = (row: number): TypedRow["audio"] => {
    const [start, end] = [Number(data?.offsets?.[row]), Number(data?.offsets?.[row + 1])];
    const values = data?.values ?? data?.children?.[0]?.values;
    if (!audio || !values || !isPresent(audio, row) || start === end) return undefined;
    const width = values.byteLength / values.length;
    const range = { path, offset: offset + values.byteOffset + start * width, length: (end - start) * width };
    if (wanted.audio?.kind === "bytes") return range;
    // The function must not refer to the batch, or a caller who keeps the utterances would keep all batches too.
    return samplesReader(file, range, values.constructor as SampleArray);
  };
  return (row) => ({ values: columns.map((path) => valueAt(path, row)), audio: audioAt(row) });
}

type SampleArray = new (buffer: ArrayBufferLike) => View;

function samplesReader(
  { peek }: ParquetFile,
  range: { offset: number; length: number },
  Samples: SampleArray,
): () => Promise<View> {
  return async () => new Samples((await peek(range.offset, range.length)).buffer);
}

/** Whether a value and all the structs around it are not null. */
function isPresent(path: Column[], row: number): boolean {
  return path.every(({ validity }) => !validity?.length || (Number(validity[row >> 3]) >> (row % 8)) & 1);
}

function valueAt(path: Column[], row: number): unknown {
  return path.length > 1 && !isPresent(path, row) ? null : path.at(-1)?.at(row);
}

/** The library trusts lengths and offsets, so a garbled one would make it fill the heap. */
function requireWithin({ length, offsets, sizes, values, children, type }: Column, bodyBytes: number): void {
  const most = children?.[0]?.length ?? values?.length ?? 0;
  const stride = "stride" in type && children ? type.stride : 0;
  const isOrdered = (at: number) => at === 0 || Number(offsets?.[at - 1]) <= Number(offsets?.[at]);
  const hasRuns = offsets && length > 0 && type.typeId !== Type.Union;
  let fits = length >= 0 && length <= 8 * bodyBytes && stride * length <= most && !sizes;
  for (let at = 0; fits && hasRuns && at <= length; at++)
    fits = Number(offsets[at]) >= 0 && Number(offsets[at]) <= most && isOrdered(at);
  if (!fits) throw new Error("a column has wrong offsets");
}

function columnOf({ name, type }: Field, positions: number[]): TypedColumn {
  const children =
    type.typeId === Type.Struct ? type.children.map((child, at) => columnOf(child, [...positions, at])) : [];
  const isFloat32 = type.typeId === Type.Float && type.precision === Precision.SINGLE;
  return { name: name ?? "", kind: kindOf(type), children, hasBytes: hasBytes(type), isFloat32, positions };
}

function kindOf(type: DataType): TypedColumn["kind"] {
  if (type.typeId === Type.Dictionary)
    return BYTES.includes(type.dictionary.typeId) ? "other" : kindOf(type.dictionary);
  if (type.typeId === Type.Utf8 || type.typeId === Type.LargeUtf8 || type.typeId === Type.Utf8View) return "text";
  if (type.typeId === Type.Int) return "integer";
  if (type.typeId === Type.Float) return "float";
  if (type.typeId === Type.Struct) return "struct";
  if (BYTES.includes(type.typeId)) return "bytes";
  const item = LISTS.includes(type.typeId) && "children" in type ? type.children[0]?.type : undefined;
  return item?.typeId === Type.Int || (item?.typeId === Type.Float && item.precision !== Precision.HALF)
    ? "samples"
    : "other";
}

function hasBytes(type: DataType): boolean {
  if (type.typeId === Type.Dictionary) return hasBytes(type.dictionary);
  const isBytes = [...BYTES, Type.BinaryView, Type.FixedSizeBinary].includes(type.typeId);
  return isBytes || ("children" in type && type.children.some((child: Field) => hasBytes(child.type)));
}
