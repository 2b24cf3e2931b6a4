#!/usr/bin/env python3
"""Runs clang-tidy on native/, its checks and the stand-in device, with the flags of the last build.

Each unit pays for parsing ATen's headers, so the files of a folder that use libtorch are linted as one.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands_in(folder: str) -> list[dict[str, str]]:
    commands: list[dict[str, str]] = json.loads((ROOT / folder / "compile_commands.json").read_text())
    return commands


def stand_in_commands() -> list[dict[str, str]]:
    """The stand-in is built from one file that includes its sources, so each of those gets that file's command."""
    commands = []
    for entry in commands_in("build/stand-in"):
        file = entry["file"]
        for source in re.findall(r'#include "(.+\.cpp)"', Path(file).read_text()) or [file]:
            commands.append({**entry, "file": source, "command": entry["command"].replace(file, source)})
    return commands


def plan(scratch: Path) -> list[dict[str, str]]:
    groups: dict[Path, list[dict[str, str]]] = {}
    for entry in [*commands_in("build"), *stand_in_commands()]:
        source = Path(entry["file"])
        if source.is_relative_to(ROOT / "native") or source.is_relative_to(ROOT / "test"):
            uses_torch = "/torch/csrc/api/include" in entry["command"]
            groups.setdefault(source.parent if uses_torch else source, []).append(entry)
    plans = []
    for key, entries in groups.items():
        first = entries[0]
        # clang can't read GCC's precompiled header or its omp.h, and needs neither.
        command = re.sub(r" -Winvalid-pch -include \S*cmake_pch.hxx| -fopenmp", "", first["command"])
        file = first["file"]
        if len(entries) > 1:
            # Under this name, the static analyser also looks into the files that are included.
            file = str(scratch / f"UnifiedSource-{key.name}.cpp")
            includes = [f'#include "{entry["file"]}"  // NOLINT(bugprone-suspicious-include)\n' for entry in entries]
            Path(file).write_text("".join(includes))
        plans.append({"directory": first["directory"], "command": command.replace(first["file"], file), "file": file})
    return sorted(plans, key=lambda entry: "UnifiedSource" not in entry["file"])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plans = plan(Path(scratch))
        (Path(scratch) / "compile_commands.json").write_text(json.dumps(plans))

        def passes(entry: dict[str, str]) -> bool:
            command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", scratch, entry["file"]]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            if run.returncode != 0:
                print(run.stdout, run.stderr, flush=True)
            return run.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(passes, plans))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
