#!/usr/bin/env bash
# Lints all Python, and tests the package as it is installed in a new virtual environment.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
export PATH="$scratch/venv/bin:$PATH" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 MYPY_CACHE_DIR="$scratch/mypy"

pip install 'ruff>=0.14,<0.16' 'mypy>=1.18,<2' pandas-stubs 'gymnasium>=1' 'pytest>=8' pytest-xdist 'scipy>=1.15' pyarrow
ruff check .
ruff format --check .
mypy

# In the profile that is quickest to build.
MATURIN_PEP517_ARGS='--profile dev' .ci/documented pip install ./python
(cd "$scratch" && echo loadloom._native.__all__ >allowed && python3 -m mypy.stubtest --allowlist allowed loadloom._native)
pytest -q -p no:cacheprovider --numprocesses 2
python3 bench/run.py --help >/dev/null
