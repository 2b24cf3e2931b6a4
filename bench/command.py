"""Runs the speechtok command of this checkout."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Run:
    stdout: str
    peak_bytes: int


def speechtok(*arguments: object) -> Run:
    command = ["node", str(ROOT / "bin/speechtok.js"), *map(str, arguments), "--device", "cpu", "--quiet"]
    with tempfile.TemporaryFile("w+") as stdout:
        process = subprocess.Popen(command, stdout=stdout)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        stdout.seek(0)
        return Run(stdout.read(), usage.ru_maxrss * 1024)


def figures_of(*arguments: object) -> Any:
    """For a command that runs no model."""
    command = ["node", str(ROOT / "bin/speechtok.js"), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
