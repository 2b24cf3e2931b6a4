// The program that `npm pack` runs after set-up. It copies the build into prebuilds/.

import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { BUILD_FOLDER } from "./build.js";
import { recallChoices } from "./choices.js";
import { pinnedTorchLicence } from "./pinned-libtorch.js";
import { PREBUILT_FOLDER } from "./prebuilt.js";
import { findToolchain } from "./toolchain.js";

const { libtorch, prefix } = recallChoices();
if (libtorch) {
  console.error("A prebuilt addon must be for the pinned libtorch. Run `speechtok setup --reset`, and pack again.");
  process.exit(1);
}
const install = ["--install", BUILD_FOLDER, "--prefix", PREBUILT_FOLDER];
// npm prints the archive's name on stdout, and scripts read it there.
execFileSync(findToolchain(prefix).cmake ?? "cmake", install, { stdio: ["ignore", 2, 2] });

// The addon contains code from the headers of PyTorch and node-addon-api, so their licences must ship with it.
copyFileSync(pinnedTorchLicence(), join(PREBUILT_FOLDER, "LICENSE-PyTorch"));
const addonApiLicence = createRequire(import.meta.url).resolve("node-addon-api/LICENSE.md");
copyFileSync(addonApiLicence, join(PREBUILT_FOLDER, "LICENSE-node-addon-api"));
