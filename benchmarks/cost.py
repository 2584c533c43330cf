"""What runs cost on M3 monthly, on one core, beside statsforecast's AutoETS alone."""

import json
import os

from accuracy import CONTESTS, split
from harness import Job, compile_kernels, peer, scratch, show, simulated


def first_compile() -> float:
    with scratch() as folder:
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")
        job = Job(folder, "monthly", 3).write(simulated(3, 60))
        cold = job.call("run").cpu
        warm = job.call("run", "--force").cpu
        del os.environ["NUMBA_CACHE_DIR"]
    return cold - warm


def main() -> None:
    contest = CONTESTS["M3 monthly"]
    train, test = split(contest, None)
    compile_kernels()
    with scratch() as folder:
        job = Job(folder, "monthly", contest.horizon).write(train)
        fitted = peer("fit", folder / "data.csv", contest.season, contest.horizon, folder / "peer.csv", "AutoETS")
        alone = json.loads(fitted.output)["AutoETS"]
        costs = {"first run": job.call("run")}
        test[test.step == 1][list(train)].to_csv(folder / "data.csv", mode="a", header=False, index=False)
        costs["one new month"] = job.call("run")
        costs["nothing new"] = job.call("run")
    rows = [
        [name, f"{cost.cpu:.1f}", f"{cost.cpu / alone:.2f}", f"{cost.megabytes:.0f}"] for name, cost in costs.items()
    ]
    rows += [
        ["AutoETS alone, fitting only", f"{alone:.1f}", "1", ""],
        ["compiling, once", f"{first_compile():.1f}", "", ""],
    ]
    show(["", "CPU s", "share of AutoETS", "peak MB"], rows)


if __name__ == "__main__":
    main()
