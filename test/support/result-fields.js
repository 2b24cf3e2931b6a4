import { join } from "node:path";
import { flagsOf } from "./cli.js";
import { collect } from "./collect.js";
import { fixtures, scratch } from "./files.js";
import { checkNamed, MODEL, WHOLE } from "./golden.js";

/** The path and kind of each field of a value, such as `vectors.data:Float32Array`. A list is known by its first item. */
function fieldsOf(value, path = "") {
  const inner = (item, key) => fieldsOf(item, path ? `${path}.${key}` : key);
  if (Array.isArray(value)) return value.length > 0 ? inner(value[0], "0") : [`${path}:Array`];
  if (value?.constructor !== Object) return value === undefined ? [] : [`${path}:${value?.constructor.name ?? null}`];
  return Object.entries(value)
    .flatMap(([key, item]) => inner(item, key))
    .sort();
}

const described = (results) =>
  Object.fromEntries(Object.entries(results).map(([name, result]) => [name, fieldsOf(result).join(" ")]));

/** The fields of what each call of the API gives. */
export async function apiFields({ loadTokenizer, openCorpus, openStore, readAudio }) {
  const [clip] = WHOLE.audio;
  const tokenizer = await loadTokenizer({ ...WHOLE.options, dedup: true, quiet: true });
  const codec = await loadTokenizer(checkNamed("encodec-audiocraft #1").options);
  const features = await tokenizer.features(clip);
  const labelled = { source: clip, text: "a", speaker: "b", start: 0, end: 1 };
  const [done, setAside] = await collect(tokenizer.tokenizeAll([labelled, "absent.wav"]));
  const results = {
    loadTokenizer: Object.keys(tokenizer).sort().join(" "),
    ...described({
      tokenize: await tokenizer.tokenize(clip, { vectors: true }),
      features,
      quantize: await tokenizer.quantize(features),
      decode: await codec.decode(await codec.tokenize(clip)),
      tokenizeAll: done,
      "tokenizeAll, set aside": setAside,
      readAudio: await readAudio(clip),
      openCorpus: (await collect(openCorpus(clip)))[0],
      openStore: (await collect(openStore(fixtures("store-v1"))))[0],
    }),
  };
  await Promise.all([tokenizer.close(), codec.close()]);
  return results;
}

/** The fields of the JSON that each command prints. `run` resolves to a command's output. */
export async function commandFields(run) {
  const [clip, store] = [WHOLE.audio[0], fixtures("store-v1")];
  const encoder = flagsOf({ encoder: WHOLE.options.encoder, layer: 1, out: join(scratch(), "km.npy") });
  const commands = {
    tokenize: ["tokenize", clip, ...MODEL, "--dedup"],
    status: ["status", store, "--json"],
    report: ["report", store, "--json"],
    compare: ["compare", store, store, "--json"],
    models: ["models", "--json"],
    "train kmeans": ["train", "kmeans", clip, ...encoder, "--clusters", 4, "--json"],
    bench: ["bench", clip, ...MODEL, "--device", "cpu", "--json"],
  };
  const results = {};
  for (const [name, args] of Object.entries(commands)) results[name] = JSON.parse((await run(args)).stdout);
  return described(results);
}

/** The pinned fields that a result has lost. It may have gained others. */
export function lostFields(pinned, actual) {
  return Object.entries(pinned).flatMap(([name, fields]) =>
    fields
      .split(" ")
      .filter((field) => !actual[name].split(" ").includes(field))
      .map((field) => `${name}: ${field}`),
  );
}
