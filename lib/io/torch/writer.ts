import { writeWhole } from "../pending-file.js";
import { call, global, type Pickled, persistent, pickle, tuple } from "../pickle/writer.js";
import { rowMajorStrides } from "../tensor.js";
import { ZipWriter } from "../zip-writer.js";

export type AddTensor = (data: Float32Array, shape: number[], strides?: number[]) => Pickled;

/** Writes the format of `torch.save`. The file has only plain data, so `torch.load` takes it with `weights_only`. */
export function writeTorchFile(path: string, describe: (tensor: AddTensor) => Pickled): Promise<void> {
  const storages: [string, Uint8Array][] = [];
  const root = describe((data, shape, strides = rowMajorStrides(shape)) => {
    const key = String(storages.length);
    storages.push([`data/${key}`, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
    const storage = persistent(tuple("storage", global("torch", "FloatStorage"), key, "cpu", data.length));
    const hooks = call(global("collections", "OrderedDict"));
    const rebuild = global("torch._utils", "_rebuild_tensor_v2");
    return call(rebuild, storage, 0, tuple(...shape), tuple(...strides), false, hooks);
  });
  const members: [string, Uint8Array][] = [
    ["data.pkl", pickle(root, 2)],
    ["byteorder", Buffer.from("little")],
    ...storages,
    ["version", Buffer.from("3\n")],
  ];
  return writeWhole(path, async (file) => {
    const zip = new ZipWriter(file, (index) => `archive/${members[index]?.[0]}`);
    for (const [, content] of members) await zip.add(content.length, [content]);
    await zip.finish();
  });
}
