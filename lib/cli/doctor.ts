import type { Command } from "commander";
import { SpeechError } from "../core/index.js";
import { hubCacheFolder } from "../net/hub/cache.js";
import { DEFAULT_PRESET, isPresetReady, requirePreset } from "../recipes/presets.js";
import type { Finding } from "../setup/finding.js";

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("show what set-up found, and what to do about the rest")
    .option("--json", "print the findings as JSON")
    .addHelpText("after", "\nExample:\n  speechtok doctor --json")
    .action(async ({ json }: { json?: boolean }) => {
      const { diagnose } = await import("../setup/doctor.js");
      const findings = diagnose();
      const gpu = findings.findIndex(({ name, status }) => name === "gpu" && status === "ok");
      if (gpu >= 0) {
        const { selfCheckFinding } = await import("./doctor-self-check.js");
        findings.splice(gpu + 1, 0, await selfCheckFinding());
      }
      findings.push({ name: "hub cache", status: "ok", found: hubCacheFolder() }, presetFinding());
      const problems = findings.filter(({ status }) => status === "problem").map(({ name }) => name);
      const ok = problems.length === 0;
      console.log(json ? JSON.stringify({ ok, findings }, null, 2) : findings.map(formatFinding).join("\n"));
      if (!ok) throw new SpeechError("SETUP_REQUIRED", `These need attention: ${problems.join(", ")}.`);
    });
}

function formatFinding({ name, status, found, cure }: Finding): string {
  const label = status.padEnd(9) + name.padEnd(15);
  return label + (cure ? `${found}\n${cure}` : found).replaceAll("\n", `\n${" ".repeat(label.length)}`);
}

function presetFinding(): Finding {
  const name = "default model";
  if (isPresetReady(requirePreset(DEFAULT_PRESET))) return { name, status: "ok", found: DEFAULT_PRESET };
  const cure = `Its first use fetches it, as does \`speechtok models pull ${DEFAULT_PRESET}\`.`;
  return { name, status: "note", found: `${DEFAULT_PRESET}, not fetched yet`, cure };
}
