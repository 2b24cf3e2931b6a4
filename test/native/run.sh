#!/usr/bin/env bash
# Builds speechtok-check in a folder that pack.js wrote, and runs it with these arguments, such as --time and
# --require-cuda. It uses the libtorch in SPEECHTOK_TORCH_DIR, or else that of python3's PyTorch.
set -euo pipefail
cd "$(dirname "$0")"
torch=${SPEECHTOK_TORCH_DIR:-$(python3 -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])')}
cmake -S "$(cat checkout.txt)" -B build -DSPEECHTOK_TORCH_DIR="$torch"
cmake --build build --parallel "$(nproc)"
build/Release/speechtok-check . "$@"
