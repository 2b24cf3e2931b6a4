import type { Command } from "commander";
import type { SetupOptions } from "../setup/setup.js";
import { showDownloads } from "./download-progress.js";

export function addSetupCommand(program: Command): void {
  program
    .command("setup")
    .description("install what is missing, fetch libtorch and build the native addon")
    .option("-y, --yes", "install system packages without asking")
    .option("--cuda", "fetch the CUDA libraries though no GPU is visible, as on a login node")
    .option("--libtorch <dir>", "use this PyTorch or libtorch, 2.11 or later (remembered)")
    .option("--prefix <dir>", "look here too for libsndfile, soxr, espeak-ng and build tools (remembered)")
    .option("--reset", "forget --libtorch and --prefix, and build afresh")
    .addHelpText("after", "\nExample:\n  speechtok setup --yes --cuda")
    .action(async (options: SetupOptions) => {
      const { setUp } = await import("../setup/setup.js");
      await setUp({ ...options, onProgress: showDownloads() });
    });
}
