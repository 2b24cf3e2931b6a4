import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { speechtok } from "./cli.js";
import { scratch } from "./files.js";

/** It runs the tasks at once, in turn, but for the one that $LOST names. */
const SBATCH = `#!/bin/sh
here=$(dirname "$0")
printf '%s\\0' "$@" >"$here/arguments"
cat >"$here/script"
case " $* " in *" --nonsense "*) echo "sbatch: unrecognized option" >&2; exit 255;; esac
echo "Submitted batch job 7"
for range in $(sed -n 's/^#SBATCH --array=\\([^%]*\\).*/\\1/p' "$here/script" | tr , ' '); do
  for task in $(seq "\${range%-*}" "\${range#*-}"); do
    [ "$task" != "$LOST" ] && (cd / && SLURM_ARRAY_TASK_ID=$task sh "$here/script" >&2) || failed=1
  done
done
case " $* " in *" --wait "*) exit "\${failed:-0}";; esac
`;

/** Runs `submit` on a stand-in for sbatch. The result has the `array` and `sbatchArguments` that it got, if it ran. */
export function submitter(cwd = scratch()) {
  const folder = scratch();
  writeFileSync(join(folder, "sbatch"), SBATCH, { mode: 0o755 });
  const read = (name) => readFileSync(join(folder, name), "utf8");
  return async (args, env) => {
    rmSync(join(folder, "script"), { force: true });
    const PATH = folder + delimiter + process.env.PATH;
    const run = await speechtok(["submit", ...args], { cwd, env: { PATH, ...env } });
    if (!existsSync(join(folder, "script"))) return run;
    const array = /--array=(.*)/.exec(read("script"))[1];
    return { ...run, array, sbatchArguments: read("arguments").split("\0").slice(0, -1) };
  };
}
