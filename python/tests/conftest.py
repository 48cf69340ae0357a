import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the `loadloom` command that came with the package, and gives what it prints, as JSON if it is."""

    def run(arguments):
        program = Path(sys.executable).with_name("loadloom")
        done = subprocess.run([program, *arguments.split()], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run
