#!/usr/bin/env bash
# Lints all Python, and tests the package as it is installed in a new virtual environment. With --build, it only
# builds the package, so that a later run need not.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The package is built anew whenever the path of the interpreter changes.
venv=$(realpath -m "${CARGO_TARGET_DIR:-target}/venv")
python3 -m venv --clear "$venv"
export PATH="$venv/bin:$PATH" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 MYPY_CACHE_DIR="$scratch/mypy"

# In the profile that is quickest to build.
MATURIN_PEP517_ARGS='--profile dev' .ci/documented pip install ./python
[ "${1:-}" != --build ] || exit 0

pip install 'ruff>=0.14,<0.16' 'mypy>=1.18,<2' pandas-stubs 'gymnasium>=1' 'pytest>=8' 'scipy>=1.15' pyarrow
ruff check .
ruff format --check .
mypy

(cd "$scratch" && echo loadloom._native.__all__ >allowed && python3 -m mypy.stubtest --allowlist allowed loadloom._native)
pytest -q -p no:cacheprovider
python3 bench/run.py --help >/dev/null
