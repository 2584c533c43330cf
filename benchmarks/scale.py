"""First runs on simulated monthly series of five years, with a horizon of 12."""

import argparse

from harness import Job, compile_kernels, scratch, show, simulated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["10000x1", "10000x2", "100000x2"], help="SERIESxWORKERS")
    compile_kernels()
    rows = []
    for case in parser.parse_args().cases:
        count, workers = map(int, case.split("x"))
        with scratch() as folder:
            cost = Job(folder, "monthly", 12, workers).write(simulated(count, 60)).call("run")
        rows.append(
            [f"{count:,}", workers, f"{cost.wall:.0f}", f"{1000 * cost.cpu / count:.1f}", f"{cost.megabytes:.0f}"]
        )
    show(["series", "workers", "wall s", "CPU ms a series", "peak MB a process"], rows)


if __name__ == "__main__":
    main()
