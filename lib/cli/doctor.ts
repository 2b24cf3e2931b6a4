import type { Command } from "commander";
import { SpeechError } from "../errors.js";
import type { Finding } from "../setup/doctor.js";

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("show what set-up found, and what to do about the rest")
    .option("--json", "print the findings as JSON")
    .addHelpText("after", "\nExample:\n  speechtok doctor --json")
    .action(async ({ json }: { json?: boolean }) => {
      const { diagnose } = await import("../setup/doctor.js");
      const findings = diagnose();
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
