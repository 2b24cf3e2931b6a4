// test/python/test_pt2.py has the cases that need PyTorch to write a file.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { loadTokenizer, readAudio, SpeechError } from "../../dist/index.js";
import { recipeOf } from "../../dist/recipes/recipe.js";
import { resolveModel } from "../../dist/recipes/resolve.js";
import { launchesIn } from "../stand-in/ledger.js";
import { membersOf, readCodec, readEncoder, refuses, zipOf } from "../support/checkpoints.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { saved, scratch } from "../support/files.js";
import { checkNamed, EXPORT_CHECKS, expectedTokens, pt2, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { succeedOnStandIn } from "../support/stand-in.js";
import { audioOf } from "../support/wav.js";

const codec = pt2("tokenizer.pt2");
const [clip] = WHOLE.audio;
const GRAPH = "models/model.json";

/** A copy in which `edit` has changed the members. It gets them by their names within the folder, with JSON parsed. */
async function edited(edit, source = codec) {
  const members = Object.fromEntries(
    Object.entries(await membersOf(source)).map(([name, bytes]) => [
      name.replace(/^[^/]*\//, ""),
      name.endsWith(".json") ? JSON.parse(bytes) : bytes,
    ]),
  );
  edit(members, members[GRAPH].graph_module.graph.nodes);
  const written = Object.entries(members).map(([name, value]) => [
    `renamed/${name}`,
    name.endsWith(".json") ? JSON.stringify(value) : value,
  ]);
  return saved("edited.pt2", zipOf(Object.fromEntries(written)));
}

const calling = (target, args = {}) =>
  edited((_, nodes) => {
    const inputs = Object.entries(args).map(([name, arg]) => ({ name, arg }));
    nodes.unshift({ target, inputs, outputs: [{ as_tensor: { name: "added" } }] });
  });

async function tokensOf(options, audio = clip) {
  const tokenizer = await loadTokenizer({ ...options, quiet: true });
  return tokenizer.tokenize(audio).finally(() => tokenizer.close());
}

describe("an export of a whole tokenizer", () => {
  it("goes into a store by --model, with its first codebooks, and the store runs it again", async () => {
    const cwd = scratch();
    const [{ data, shape }] = await readNpz(pt2("tokens.npz"));
    await succeed(["tokenize", clip, "--model", codec, "--codebooks", 1, "--out", "store/"], { cwd });
    for (const args of [
      ["export", "store/"],
      ["tokenize", clip, "--model", "store"],
    ]) {
      assert.deepEqual(jsonLines((await succeed(args, { cwd })).stdout)[0].tokens, data.slice(0, shape[1]));
    }
    await refuses(readCodec(codec, 3), "MODEL_MISMATCH", "2");
  });

  it("is run in chunks of --max-chunk", async () => {
    const { samples } = await readAudio(clip);
    const options = { codec, codebooks: 1 };
    const halves = [samples.subarray(0, 5000), samples.subarray(5000, 10_000)];
    const parts = await Promise.all(halves.map((half) => tokensOf(options, audioOf(half))));
    const chunked = await tokensOf({ ...options, maxChunk: 5000 }, audioOf(samples.subarray(0, 10_000)));
    assert.deepEqual(
      [...chunked.tokens],
      parts.flatMap(({ tokens }) => [...tokens]),
    );
  });

  it("has no features, and is measured by its tokens under fast", async () => {
    const { status, stderr } = await speechtok(["features", clip, "--codec", codec, "--out", join(scratch(), "x.npz")]);
    assert.deepEqual([status, /has no features/.test(stderr)], [2, true]);
    const fast = await succeed(["tokenize", clip, "--codec", codec, "--precision", "fast", "--device", "cpu"]);
    assert.match(fast.stderr, /fast is \w+ here.*(of the tokens of a minute|no layer that can be narrowed)/);
  });

  it("sets a clip aside whose tokens pass the stated codebookSize", async () => {
    const path = await edited((members) => Object.assign(members["extra/speechtok.json"], { codebookSize: 4 }));
    await refuses(tokensOf({ codec: path }), "MODEL_INVALID", "outside 0 to 3");
  });

  it("is refused for a wrong hop, and then leaves an earlier result as it was", async () => {
    const out = saved("codes.npz", "an earlier result");
    for (const hop of [160, 640]) {
      const path = await edited((members) => Object.assign(members["extra/speechtok.json"], { hop }));
      const { status, stderr } = await speechtok(["tokenize", clip, "--codec", path, "--out", out]);
      assert.deepEqual([status, readFileSync(out, "utf8")], [1, "an earlier result"]);
      assert.match(stderr, RegExp(`says that hop is ${hop}`));
      await assert.rejects(tokensOf({ codec: path, maxChunk: 16000, chunkOverlap: 0.2 }), /hop/);
    }
  });

  it("names a field of its speechtok.json that is misspelt or missing", async () => {
    const misspelt = await edited((members) => Object.assign(members["extra/speechtok.json"], { normalise: true }));
    assert.match((await succeed(["tokenize", clip, "--codec", misspelt])).stderr, /"normalise", which is ignored/);
    const lacking = await edited((members) => Object.assign(members["extra/speechtok.json"], { codebookSize: null }));
    await refuses(readCodec(lacking), "MODEL_INVALID", "does not set codebookSize");
  });

  it("is told apart from an encoder", async () => {
    await refuses(readEncoder(codec), "MODEL_MISMATCH", "--codec");
    await refuses(readCodec(pt2("data2vec-l3.pt2")), "MODEL_UNSUPPORTED", "--encoder");
  });
});

describe("a .pt2", () => {
  const { options } = EXPORT_CHECKS[2];

  it("has a recipe that goes by its graph and weights, and not by its file", async () => {
    const fingerprintOf = async (path) => (await recipeOf(await resolveModel({ codec: path }, {}))).fingerprint;
    const withTraces = await edited((_, nodes) => Object.assign(nodes[0].metadata, { stack_trace: "elsewhere.py" }));
    const withRelu = await edited((_, nodes) => {
      nodes.find(({ target }) => target.includes("gelu")).target = "torch.ops.aten.relu.default";
    });
    const withWeight = await edited((members) => members["data/weights/weight_0"].fill(0));
    const all = await Promise.all([codec, withTraces, withRelu, withWeight].map(fingerprintOf));
    assert.deepEqual(
      all.map((each) => all.indexOf(each)),
      [0, 0, 2, 3],
    );
  });

  it("takes a quantizer of the other kind, and refuses one of another width", async () => {
    const mixed = { ...options, quantizer: EXPORT_CHECKS[0].options.quantizer };
    assert.deepEqual([...(await tokensOf(mixed)).tokens], (await expectedTokens())[0]);
    const { encoder } = checkNamed("w2vbert-semantic #1").options;
    await refuses(tokensOf({ encoder, layer: 1, quantizer: options.quantizer }), "MODEL_MISMATCH", "width 48");
  });

  it("takes chunks of equal length together on the stand-in device", async () => {
    const flags = [clip, ...flagsOf({ ...options, maxChunk: 4000 })];
    await succeedOnStandIn(["tokenize", ...flags, "--device", "cuda"]);
    const { stdout, ledger } = await succeedOnStandIn(["tokenize", ...flags, "--device", "cuda"]);
    assert.equal(stdout, (await succeed(["tokenize", ...flags])).stdout);
    // After one trial of the kernel, each of three blocks attends once for the full chunks, and once for the last.
    assert.equal(launchesIn(ledger).filter(({ op }) => op.includes("attention")).length, 1 + 2 * 3);
  });

  it("opens none of its pickles", async () => {
    const path = await edited((members) => {
      members["data/sample_inputs/model.pt"] = "not even a pickle";
    });
    assert.deepEqual(await tokensOf({ codec: path }), await tokensOf({ codec }));
  });

  for (const [named, edit] of [
    ["schema 8.21", (members) => Object.assign(members[GRAPH].schema_version, { minor: 21 })],
    ["schema 9.20", (members) => Object.assign(members[GRAPH].schema_version, { major: 9 })],
    ["AOTInductor", (members) => Object.assign(members, { "data/aotinductor/model/x.wrapper.so": "\x7fELF" })],
    [
      "a pickled object",
      (members) => {
        members["data/weights/model_weights_config.json"].config["frames.weight"].use_pickle = true;
      },
    ],
    ["the condition", (members) => members[GRAPH].guards_code.push("__import__('os').system('true') == 0")],
  ]) {
    it(`is refused for ${named}`, async () => refuses(readCodec(await edited(edit)), "MODEL_UNSUPPORTED", named));
  }

  it("is refused for an operator that touches a file or other state, or is unknown", async () => {
    const witness = join(scratch(), "witness");
    const samples = { as_tensor: { name: "samples" } };
    for (const [target, args, named] of [
      [
        "aten.from_file.default",
        { filename: { as_string: witness }, shared: { as_bool: true }, size: { as_int: 9 } },
        "not a pure",
      ],
      ["aten._print.default", { s: { as_string: "hello" } }, "not a pure"],
      [
        "aten._reshape_alias.default",
        { self: samples, size: { as_ints: [9e9] }, stride: { as_ints: [9] } },
        "not a pure",
      ],
      ["aten.save.default", { item: samples, filename: { as_string: witness } }, "aten::save"],
      ["aten.next_years_op.default", {}, "aten::next_years_op"],
      ["prim.Print.default", {}, "prim.Print"],
    ]) {
      await refuses(tokensOf({ codec: await calling(`torch.ops.${target}`, args) }), "MODEL_UNSUPPORTED", named);
    }
    assert.ok(!existsSync(witness));
  });

  it("follows Python in its conditions on the input", async () => {
    const meets = async (guard) => {
      const path = await edited((members) =>
        members[GRAPH].guards_code.push(guard.replaceAll("N", "L['samples'].size()[1]")),
      );
      const refused = (error) => assert.match(error.message, /only for inputs where/) ?? false;
      return tokensOf({ codec: path }, audioOf(new Float32Array(1001))).then(() => true, refused);
    };
    // Each value is the one that Python gives for N = 1001.
    for (const [guard, value] of Object.entries({
      "-N // 4 == -251 and -N % 4 == 3": true,
      "2 <= N <= 1000": false,
      "not (N % 320 == 0) or N < 0": true,
      "math.ceil(N / 320) == max(1, 2, 2 ** 2)": true,
      "(0 if N > 5 else 1) != 0": false,
    })) {
      assert.equal(await meets(guard), value, guard);
    }
  });

  it("gives tokens or a SpeechError, whatever its calls are given", async function () {
    this.timeout(0);
    const odd = [0, -1, 3, 200, 2 ** 31, 2 ** 40, -(2 ** 63)];
    const values = [
      ...odd.flatMap((each) => [{ as_int: each }, { as_ints: [each] }, { as_ints: [each, each] }]),
      ...[
        { as_none: true },
        { as_float: "NaN" },
        { as_bool: true },
        { as_string: "" },
        { as_ints: [] },
        { as_tensors: [] },
      ],
    ];
    const change = fc.tuple(fc.nat(), fc.nat(), fc.nat());
    const isSafe = async (source, changes) => {
      const path = await edited((_, nodes) => {
        const inputs = nodes.flatMap((node) => node.inputs);
        for (const [where, how, what] of changes) {
          const given = how % 3 === 0 ? values[what % values.length] : inputs[what % inputs.length].arg;
          if (how % 7 === 0) nodes[where % nodes.length].target = nodes[what % nodes.length].target;
          else inputs[where % inputs.length].arg = given;
        }
      }, source.codec ?? source.encoder);
      await tokensOf(
        { ...source, [source.codec ? "codec" : "encoder"]: path },
        audioOf(new Float32Array(999).fill(0.1)),
      ).catch((error) => assert.ok(error instanceof SpeechError && error.code !== "INTERNAL", error));
    };
    const property = fc.asyncProperty(
      fc.constantFrom({ codec }, options),
      fc.array(fc.noBias(change), { minLength: 1, maxLength: 2 }),
      isSafe,
    );
    const { SPEECHTOK_FUZZ_RUNS = 25, SPEECHTOK_FUZZ_SEED = 6 } = process.env;
    await fc.assert(property, {
      seed: Number(SPEECHTOK_FUZZ_SEED),
      numRuns: 6 * SPEECHTOK_FUZZ_RUNS,
      endOnFailure: true,
    });
  });
});
