"""Ends the exporter with a plain message if what it needs is not installed. Import this before anything that is."""

import importlib.util
import sys

# The script's own header declares the same, for tools that install them.
PACKAGES = {
    "torch": "torch>=2.11",
    "numpy": "numpy",
    "yaml": "pyyaml",
    "safetensors": "safetensors",
    "huggingface_hub": "huggingface_hub",
}
CURE = (
    "Run it with `uv run` or `pipx run`, which install what it declares, or in an environment of its own after:\n"
    "  pip install " + " ".join(f'"{requirement}"' for requirement in PACKAGES.values())
)


def find_problem() -> "str | None":
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"it needs Python 3.11 or later, and this is {sys.version.split()[0]}."
    missing = [requirement for module, requirement in PACKAGES.items() if importlib.util.find_spec(module) is None]
    if missing:
        return f"it needs {', '.join(missing)}, which this Python lacks."
    import torch

    if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 11):
        return f"it needs PyTorch 2.11 or later, and this is {torch.__version__}."
    return None


if problem := find_problem():
    sys.exit(f"error: The exporter can't run: {problem} {CURE}")
