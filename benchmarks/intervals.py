"""Coverage where errors are few or are summed, and how long a shock stays in the forecasts."""

import argparse
from pathlib import Path

import pandas as pd
from accuracy import CONTESTS, DEVELOPMENT, score, split
from harness import Job, scratch, show

import batchfc


def covered(rows: pd.DataFrame) -> str:
    shares = [rows.y.between(rows[f"lo_{level}"], rows[f"hi_{level}"]).mean() for level in (80, 95)]
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def alone(name: str, count: int) -> list[str]:
    """Evenly spaced series, each as a dataset of its own."""
    contest = (CONTESTS | DEVELOPMENT)[name]
    train, test = split(contest, None)
    spacing = max(train.unique_id.nunique() // count, 1)
    names = train.unique_id.unique()[::spacing][:count]
    shape = {"frequency": contest.frequency, "horizon": contest.horizon}
    forecasts = pd.concat(batchfc.forecast(train[train.unique_id == series], **shape) for series in names)
    scores = score(forecasts, train, test[test.unique_id.isin(names)], contest.season)
    return [f"{name}, {len(names)} series each alone", f"{scores['80']:.1f} / {scores['95']:.1f}"]


def summed(name: str) -> list[list[str]]:
    train, test = split((CONTESTS | DEVELOPMENT)[name], None)
    actual = pd.concat([train, test]).astype({"ds": "datetime64[s]"})
    rows = []
    with scratch() as folder:
        job = Job(folder, "monthly", 18).write(train)
        job.call("run")
        for unit, freq in (("quarter", "QS"), ("year", "YS")):
            totals = actual.groupby(["unique_id", pd.Grouper(key="ds", freq=freq)]).y.sum().reset_index()
            forecasts = job.export("forecasts", "--by", unit).astype({"ds": "datetime64[s]"})
            rows.append([f"{name}, totals by {unit}", covered(forecasts.merge(totals, on=["unique_id", "ds"]))])
    return rows


def after_shock(file: Path) -> None:
    frame = pd.read_csv(file, parse_dates=["ds"])
    rows = []
    for cutoff in ("2018-12-01", "2020-12-01", "2021-08-01"):
        forecasts = batchfc.forecast(frame[frame.ds <= cutoff], frequency="monthly", horizon=12)
        both = forecasts.merge(frame, on=["unique_id", "ds"])
        april = both[both.ds.dt.month == 4]
        error = (both.forecast / both.y - 1).abs()
        april_bias = april.forecast / april.y - 1
        width = (both.hi_95 - both.lo_95) / both.y
        medians = [f"{100 * values.median():.1f}%" for values in (error, april_bias, width)]
        rows.append([cutoff[:7], *medians, covered(both)])
    show(["US retail from", "median error", "median bias in April", "median width at 95%", "coverage"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the US retail file")
    parser.add_argument("--competition", default="M3", choices=["M1", "M3"])
    parser.add_argument("--count", type=int, default=150)
    arguments = parser.parse_args()
    rows = [
        alone(f"{arguments.competition} {frequency}", arguments.count)
        for frequency in ("yearly", "quarterly", "monthly")
    ]
    show(["", "80% / 95% coverage"], [*rows, *summed(f"{arguments.competition} monthly")])
    if arguments.data:
        after_shock(arguments.data / "us_retail_monthly.csv.gz")


if __name__ == "__main__":
    main()
