"""Runs the speechtok command of this checkout."""

import json
import os
import subprocess
import tempfile
import time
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


def tokenize_seconds(*arguments: object) -> float:
    """Times `speechtok tokenize` less its start-up: from its word that the model is ready to its last result."""
    command = ["node", str(ROOT / "bin/speechtok.js"), "tokenize", *map(str, arguments), "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or ()]
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, lines[-1][1])
    start = next(moment for moment, line in lines if line.startswith(b"Running on"))
    return max(moment for moment, line in lines if line.startswith(b"{")) - start


def figures_of(*arguments: object) -> Any:
    """For a command that runs no model."""
    command = ["node", str(ROOT / "bin/speechtok.js"), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
