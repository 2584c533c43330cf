"""Reconciliation's accuracy and cost, and what holidays are worth."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import show, simulated
from threadpoolctl import threadpool_limits

import batchfc
from batchfc.forecasting.fit import workers
from batchfc.forecasting.postprocess import adjust
from batchfc.periods.holidays import public_holidays

LEVELS = ["State", "Region", "Purpose"]


def tourism(file: Path) -> None:
    """Eight quarters ahead from three cutoffs. Unreconciled, the same series and totals are forecast each alone."""
    frame = pd.read_csv(file).rename(columns={"Quarter": "ds", "Trips": "y"})
    frame["ds"] = pd.PeriodIndex(frame.ds.str.replace(" ", ""), freq="Q").start_time
    frame[LEVELS] = frame[LEVELS].replace("/", "-", regex=True)
    stars = [frame.assign(**dict.fromkeys(LEVELS[depth:], "*")) for depth in range(4)]
    every = pd.concat(stars).groupby([*LEVELS, "ds"], as_index=False).y.sum()
    every = every.assign(unique_id=every[LEVELS].agg("/".join, axis=1))[["unique_id", "ds", "y"]]
    errors = []
    for cutoff in frame.ds.drop_duplicates().sort_values().iloc[[-17, -13, -9]]:
        shape = {"frequency": "quarterly", "horizon": 8}
        both = {
            "unreconciled": batchfc.forecast(every[every.ds <= cutoff], **shape),
            "reconciled": batchfc.forecast(frame[frame.ds <= cutoff], id=LEVELS, hierarchy=LEVELS, **shape),
        }
        for name, forecasts in both.items():
            rows = forecasts.merge(every, on=["unique_id", "ds"])
            errors.append(
                rows.assign(name=name, miss=(rows.y - rows.forecast).abs(), stars=rows.unique_id.str.count(r"\*"))
            )
    sums = pd.concat(errors).groupby(["name", "stars"])[["miss", "y"]].sum()
    wape = (100 * sums.miss / sums.y).unstack().iloc[:, ::-1]
    rows = [[name, *(f"{value:.2f}" for value in [*own, own.mean()])] for name, own in wape.iterrows()]
    show(["WAPE", "total", "states", "regions", "region and purpose", "mean"], rows)


def holidays(file: Path) -> None:
    """Each US public holiday of 2017 to 2019, forecast from a week before."""
    frame = pd.read_csv(file, parse_dates=["ds"])[["unique_id", "ds", "y"]]
    days = sorted(
        {pd.Timestamp(day, unit="D") for own in public_holidays("US", 17_167, 18_261).values() for day in own}
    )
    rows = []
    for name, settings in (("without", {}), ('holidays = "US"', {"holidays": "US"})):
        known = (frame[frame.ds.between(day - pd.Timedelta(days=2200), day - pd.Timedelta(days=7))] for day in days)
        forecasts = pd.concat(batchfc.forecast(part, frequency="daily", horizon=7, **settings) for part in known)
        both = forecasts.merge(frame, on=["unique_id", "ds"])
        miss, on_holiday = (both.y - both.forecast).abs(), both.ds.isin(days)
        rows.append([name, f"{miss[both.step == 7].mean():,.0f}", f"{miss[~on_holiday].mean():,.0f}"])
    show(["Chicago boardings, MAE", f"on {len(days)} holidays", "on the days before them"], rows)


def cost(count: int) -> None:
    """With `theta` alone, the cheapest model that estimates anything."""
    frame, spent = simulated(count, 36), {"fitting": 0.0, "reconciling": 0.0}
    number = frame.unique_id.cat.codes

    def timing(name: str, function: object) -> object:
        def timed(*arguments: object) -> object:
            began = time.process_time()
            result = function(*arguments)
            spent[name] += time.process_time() - began
            return result

        return timed

    workers.fit_chunk, adjust.Adjuster.reconcile = (
        timing("fitting", workers.fit_chunk),
        timing("reconciling", adjust.Adjuster.reconcile),
    )
    workers.Workers.local_count = 1
    levels = ["region", "store", "unique_id"]
    frame = frame.assign(region=number // 5000, store=number // 100)
    batchfc.forecast(frame, frequency="monthly", horizon=12, id=levels, hierarchy=levels, models=["theta"])
    show(
        [f"{count:,} series, first run", "CPU s"],
        [[name, f"{np.round(seconds, 1)}"] for name, seconds in spent.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tourism", type=Path, help="tsibble's `tourism` as CSV")
    parser.add_argument("--data", type=Path, help="a folder with the Chicago transit file")
    parser.add_argument("--series", type=int, default=50_000, help="for the cost; 0 leaves it out")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.tourism:
            tourism(arguments.tourism)
        if arguments.data:
            holidays(arguments.data / "chicago_transit_daily.csv.gz")
        if arguments.series:
            cost(arguments.series)


if __name__ == "__main__":
    main()
