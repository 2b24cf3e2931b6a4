#!/usr/bin/env node
// Must run on a fresh clone: nothing here, or in what it imports from bin/, may need a package or dist/.
import { existsSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { entryOf } from "./bundle.js";

const args = process.argv.slice(2);

function fail(message) {
  console.error(`speechtok: ${message}`);
  process.exitCode = 1;
}

/** Runs the compiled command line, or returns what keeps it from loading. */
async function runMain() {
  const entry = entryOf(fileURLToPath(new URL("..", import.meta.url)));
  if (!existsSync(entry)) return "its TypeScript is not compiled";
  try {
    await (await import(pathToFileURL(entry))).main(process.argv);
  } catch (error) {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    return `a module is missing (${error.message})`;
  }
}

/** Prints the few findings that are known without the compiled `doctor`, in the same format. */
function diagnose(lack) {
  const findings = [
    { name: "platform", status: "ok", found: `${process.platform} ${process.arch}, Node ${process.versions.node}` },
    { name: "package", status: "problem", found: lack, cure: "Run `speechtok setup`." },
  ];
  const lines = findings.map(({ name, status, found }) => status.padEnd(9) + name.padEnd(15) + found);
  console.log(args.includes("--json") ? JSON.stringify({ ok: false, findings }, null, 2) : lines.join("\n"));
}

async function run() {
  const asksForHelp = args.includes("--help") || args.includes("-h");
  if (args[0] === "setup" && !asksForHelp) {
    const { bootstrap } = await import("./bootstrap.js");
    try {
      await bootstrap();
    } catch (error) {
      return fail(error.message);
    }
  }
  const lack = await runMain();
  if (!lack) return;
  if (args[0] === "doctor") diagnose(lack);
  fail(`not set up yet: ${lack}. Run \`speechtok setup\` (in a clone, \`npm run setup\`).`);
}

await run();
