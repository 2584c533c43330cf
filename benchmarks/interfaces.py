"""CPU time and peak memory of every command and Python call, at a small size and at ten times it, on one core.

A case is named by its table and its row, as in "models: forest". `targets` compares with the peer and with a release.
"""

import argparse
from pathlib import Path

import interfaces_commands
import interfaces_python
import interfaces_runs
import interfaces_targets
from harness import compile_kernels
from interfaces_inputs import Choice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the cases whose names contain one of these")
    parser.add_argument("--released", type=Path, metavar="FOLDER", help="the source of a release, to compare with")
    arguments = parser.parse_args()
    choice = Choice(arguments.names)
    compile_kernels()
    interfaces_targets.report(choice, arguments.released and arguments.released.resolve())
    interfaces_runs.report(choice)
    interfaces_commands.report(choice)
    interfaces_python.report(choice)


if __name__ == "__main__":
    main()
