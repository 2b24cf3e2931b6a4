import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspectLibtorch } from "../../../dist/setup/libtorch.js";
import { installParts, isInstalled, pinnedParts, pinnedTorchFolder } from "../../../dist/setup/pinned-libtorch.js";
import { readPipSettings } from "../../../dist/setup/pip-settings.js";
import { findToolchain } from "../../../dist/setup/toolchain.js";
import { scratch } from "../../support/files.js";
import { fakeLibtorch, writeTree } from "../../support/sandbox.js";
import { sendFile, sendJson, sha256, useLoopback } from "../../support/server.js";

const TORCH_FILES = ["libc10.so", "libtorch_cpu.so", "libtorch_cuda.so", "libtorch_python.so"];

/** The real choice of files from the torch wheel, applied to a tiny one. */
function tinyTorch() {
  const names = [...TORCH_FILES.map((file) => `lib/${file}`), "include/ATen/ATen.h", "nn/module.py"];
  const cwd = writeTree(scratch(), Object.fromEntries(names.map((name) => [`torch/${name}`, name])));
  execFileSync(findToolchain().cmake, ["-E", "tar", "cf", "wheel", "--format=zip", "torch"], { cwd });
  const bytes = readFileSync(join(cwd, "wheel"));
  const wheel = { file: "torch-1-py3-none-any.whl", bytes: bytes.length, sha256: sha256(bytes) };
  const [cpu, cuda] = pinnedParts(true)
    .filter(({ name }) => name.startsWith("torch"))
    .map((part) => ({ ...part, wheel }));
  return { bytes, wheel, cpu, cuda };
}

describe("the pinned libtorch", () => {
  const serve = useLoopback();
  const libraries = () => readdirSync(join(pinnedTorchFolder(), "lib"));
  let torch;
  before(() => {
    torch = tinyTorch();
  });
  beforeEach(() => {
    process.env.SPEECHTOK_CACHE = scratch();
  });

  const serveHtmlIndex = (bytes = torch.bytes) =>
    serve((request, response) =>
      request.url === "/simple/torch/"
        ? response.end(`<a href="/old/torch-0.whl">old</a><a href="../../files/${torch.wheel.file}#sha256=0">new</a>`)
        : sendFile(request, response, bytes),
    );

  it("comes from a private HTML index, once for two set-ups, and only its CPU files are kept", async () => {
    const index = await serveHtmlIndex();
    process.env.PIP_INDEX_URL = `${index.url.replace("//", "//me:word@")}/simple/`;
    await Promise.all([installParts([torch.cpu]), installParts([torch.cpu])]);
    assert.deepEqual(libraries(), ["libc10.so", "libtorch_cpu.so"]);
    assert.deepEqual(readdirSync(pinnedTorchFolder()), ["include", "lib"]);
    assert.deepEqual(readdirSync(join(process.env.SPEECHTOK_CACHE, "libtorch/downloads")), []);
    const sent = index.requests.map(({ authorization }) => authorization);
    assert.deepEqual(sent, Array(2).fill(`Basic ${btoa("me:word")}`));
  });

  it("comes from a second, JSON index whose password stays away from the files' host", async () => {
    const files = await serveHtmlIndex();
    const empty = await serve((_, response) => response.writeHead(404).end());
    const index = await serve((_, response) =>
      sendJson(response, { files: [{ url: `${files.url}/${torch.wheel.file}` }] }),
    );
    process.env.PIP_INDEX_URL = empty.url;
    process.env.PIP_EXTRA_INDEX_URL = index.url.replace("//", "//me:word@");
    await installParts([torch.cpu, torch.cuda]);
    assert.ok(libraries().includes("libtorch_cuda.so"));
    assert.equal(files.requests.length, 1);
    assert.equal(files.requests[0].authorization, undefined);
  });

  it("is refused when its hash is not the pinned one", async () => {
    process.env.PIP_INDEX_URL = `${(await serveHtmlIndex(Buffer.from("tampered"))).url}/simple`;
    await assert.rejects(installParts([torch.cpu]), { code: "DOWNLOAD_FAILED", message: /checksum.*--libtorch DIR/s });
    assert.ok(!existsSync(pinnedTorchFolder()));
  });

  it("comes from a find-links folder with no index, and is mended when a library is cut or lost", async () => {
    const wheels = writeTree(scratch(), { [torch.wheel.file]: torch.bytes });
    Object.assign(process.env, { PIP_NO_INDEX: "1", PIP_FIND_LINKS: wheels });
    for (const damage of [truncateSync, rmSync]) {
      await installParts([torch.cpu]);
      assert.ok(isInstalled(torch.cpu));
      damage(join(pinnedTorchFolder(), "lib/libc10.so"));
      assert.ok(!isInstalled(torch.cpu));
    }
  });
});

describe("pip's settings", () => {
  it("rank the environment over a command's section, that over [global], and a later file over an earlier", () => {
    const HOME = writeTree(scratch(), {
      ".pip/pip.conf": "[global]\nindex-url = http://old\nproxy = http://proxy:3128\n[download]\ntimeout = 7\n",
      ".config/pip/pip.conf":
        "# mine\n[global]\nindex_url: http://new\ntimeout = 9\nextra-index-url =\n  http://a\n  http://b\n",
    });
    const { indexes, proxy, timeoutSeconds } = readPipSettings({ HOME });
    assert.deepEqual(
      [indexes, proxy, timeoutSeconds],
      [["http://new", "http://a", "http://b"], "http://proxy:3128", 7],
    );
    assert.equal(readPipSettings({ HOME, PIP_INDEX_URL: "http://env" }).indexes[0], "http://env");
    assert.deepEqual(readPipSettings({ HOME, PIP_CONFIG_FILE: "/dev/null" }).indexes, ["https://pypi.org/simple"]);
  });
});

describe("a libtorch of the user's", () => {
  for (const inside of ["", "torch", "libtorch", "lib/python3.12/site-packages/torch"]) {
    it(`is found at DIR/${inside}`, () => {
      const place = scratch();
      const folder = fakeLibtorch(join(place, inside), 11);
      writeFileSync(join(folder, "lib/libtorch_cuda.so"), "");
      assert.deepEqual(inspectLibtorch(place), { folder, version: "2.11.0", hasCuda: true });
    });
  }

  it("is refused when too old or absent", () => {
    assert.throws(() => inspectLibtorch(fakeLibtorch(scratch(), 9)), /libtorch 2.9.0, older than 2.11/);
    assert.throws(() => inspectLibtorch(scratch()), { code: "INVALID_ARGUMENT", message: /holds no libtorch/ });
  });
});
