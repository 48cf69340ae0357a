"""The `loadloom` command.

Real runs start it again for each keeper of tasks, and sweeps for each job on Slurm. They run this file as a script,
which needs neither the rest of the package nor `site`, and so starts quickly and stays small.
"""

import os
import signal
import sys

PROGRAM = [sys.executable, "-S", os.path.abspath(__file__)]


def main() -> None:
    if __package__:
        from . import _native as native
    else:
        sys.path.insert(0, os.path.dirname(PROGRAM[-1]))
        native = __import__("_native")
    # Python would hold Ctrl-C back until the command has returned, and tasks would inherit what it ignores.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    sys.exit(native.command(sys.argv[1:], PROGRAM))


if __name__ == "__main__":
    main()
