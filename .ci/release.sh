#!/usr/bin/env bash
# Checks each way in which a release gets to its users, from the last commit. It builds everything several times, so
# .ci/run leaves it out. Name some of the checks to run only those: wheel sdist pip-git cargo-git package docs.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/clone"
url="file://$scratch/clone"
cd "$scratch"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$scratch/target}" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# The main job, in an empty folder, with the programs in the folder $1.
try_command() (
  cd "$(mktemp -d "$scratch/job.XXXX")"
  "$1/loadloom" demo --check --save . >/dev/null
  "$1/loadloom" compare tasks.csv --cluster machines.csv --report out.html | tail -n 1
  echo 'touch ran' | "$1/loadloom" run - >/dev/null
  test -s out.html -a -e ran
  if [ -e "$1/python" ]; then
    "$1/python" "$scratch/clone/examples/python/02_compare.py" tasks.csv >/dev/null
    "$1/python" "$scratch/clone/examples/python/03_choose_a_machine.py" | tail -n 1
  fi
)

# Installs the package in a new virtual environment: try_package NAME WHAT
try_package() {
  python3 -m venv "$1"
  "$1/bin/pip" install "$2"
  try_command "$scratch/$1/bin"
}

python3 -m venv tools
[ $# -gt 0 ] || set -- wheel sdist pip-git cargo-git package docs
for check in "$@"; do
  echo "== $check"
  case $check in
    wheel)
      tools/bin/pip wheel --no-deps --wheel-dir dist ./clone/python
      try_package wheel dist/loadloom-*-abi3-*.whl
      ;;
    sdist)
      tools/bin/pip install maturin
      tools/bin/maturin sdist --manifest-path clone/python/Cargo.toml --out dist
      # The archive's files are dated long ago, and so cargo would take an earlier build for theirs.
      mkdir source && tar --touch --strip-components=1 -C source -xf dist/loadloom-*.tar.gz
      try_package sdist ./source
      ;;
    pip-git) try_package pip-git "git+$url#subdirectory=python" ;;
    cargo-git)
      cargo install --quiet --locked --git "$url" --root cargo-git loadloom
      try_command "$scratch/cargo-git/bin"
      ;;
    package)
      # In a folder that has been used before, cargo would check each crate against earlier ones of the same version.
      (cd clone && CARGO_PROFILE_DEV_OPT_LEVEL=0 cargo package --quiet --workspace --locked --target-dir ../packaged)
      ;;
    docs)
      # The test of the guides lists their commands that build for release or start a cluster.
      (
        cd clone
        LOADLOOM_COMMANDS=$scratch cargo test --quiet --test it guides::every_command_in_a_block
        [ "$(id -u)" != 0 ] || sudo() { "$@"; }
        export CARGO_INSTALL_ROOT="$scratch/installed"
        # shellcheck source=/dev/null
        source "$scratch/release"
      )
      try_command "$scratch/installed/bin"
      ;;
    *) echo "there is no check $check" >&2 && exit 2 ;;
  esac
done
echo 'The release is sound.'
