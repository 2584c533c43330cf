"""False drift alerts and detection rates, through `batchfc replay` with default models."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Job, compile_kernels, scratch, show

DRIFT = ["sudden_miss", "bias"]
MONTHS = pd.date_range("2010-01-01", periods=120, freq="MS")
REPLAYED_MONTHS = 24
CALM_PER_CHANGED = 4
SHIFT_SIGMAS = 6


def replayed(frame: pd.DataFrame, frequency: str, since: str, **settings: str) -> pd.DataFrame:
    with scratch() as folder:
        job = Job(folder, frequency, 3, **settings).write(frame)
        job.call("replay", "--from", since)
        return job.export("alerts").query("ds >= @since")


def simulated_series(random: np.random.Generator, kind: str, onset: int, noise: str) -> np.ndarray:
    """A seasonal series that stays calm, or from the month `onset` shifts or ramps by one sigma a month."""
    months = np.arange(len(MONTHS))
    months_changed = (months - onset + 1).clip(0)
    change = {"calm": 0, "shift": SHIFT_SIGMAS * (months_changed > 0), "ramp": months_changed}[kind]
    sigma = random.uniform(1, 5)
    # Student's t with 3 degrees of freedom has a variance of 3.
    errors = random.normal(size=len(months)) if noise == "Gaussian" else random.standard_t(3, len(months)) / 3**0.5
    amplitude = random.uniform(0, 30)
    phase = random.integers(12)
    direction = random.choice([-1, 1])
    season = amplitude * np.sin(2 * np.pi * (months + phase) / 12)
    return 200 + season + sigma * (errors + direction * change)


def simulated_rates(noise: str, sensitivity: str, count: int, seed: int) -> list[str]:
    """Four calm series to each shifted and each ramped one. A change begins in one of the 5th to 16th of 24 months."""
    random = np.random.default_rng(seed)
    counts = {"calm": CALM_PER_CHANGED * count, "shift": count, "ramp": count}
    frames = []
    onsets = {}
    for kind in counts:
        for i in range(counts[kind]):
            name = f"{kind}{i}"
            onsets[name] = int(random.integers(100, 112))
            y = simulated_series(random, kind, onsets[name], noise)
            frames.append(pd.DataFrame({"unique_id": name, "ds": MONTHS, "y": y}))
    alerts = replayed(pd.concat(frames), "monthly", "2018-01-01", sensitivity=sensitivity).query("rule in @DRIFT")
    delays = MONTHS.get_indexer(pd.to_datetime(alerts.ds)) - alerts.unique_id.map(onsets)

    def caught(kind: str, within: int) -> str:
        in_time = alerts.unique_id.str.startswith(kind) & delays.between(0, within - 1)
        return f"{100 * alerts.unique_id[in_time].nunique() / count:.0f}%"

    false_alerts = alerts[alerts.unique_id.str.startswith("calm")].drop_duplicates(["unique_id", "ds"])
    false_rate = 100 * len(false_alerts) / (counts["calm"] * REPLAYED_MONTHS)
    return [noise, sensitivity, f"{false_rate:.2f}", caught("shift", within=2), caught("ramp", within=8)]


def real_rates(data: Path) -> list[list[str]]:
    rows = []
    cases = [
        ("carparts.csv.gz", "monthly", "2001-04-01"),
        ("jakarta_food.csv", "business-daily", "2022-01-01"),
        ("us_retail_monthly.csv.gz", "monthly", "2017-01-01"),
    ]
    for file, frequency, since in cases:
        frame = pd.read_csv(data / file)[["unique_id", "ds", "y"]]
        alerts = replayed(frame, frequency, since)
        if "retail" in file:
            shocks = alerts.query("rule == 'shock' or '2020-03' <= ds < '2020-07'")
            print(shocks[["ds", "rule", "message"]].to_string(), end="\n\n")
            frame = frame[frame.ds < "2020"]
            alerts = alerts[alerts.ds < "2020"]
            file += ", before 2020"
        periods = frame.y[frame.ds >= since].count()
        drift = alerts.query("rule in @DRIFT").drop_duplicates(["unique_id", "ds"])
        rows.append([file, f"{periods:,}", f"{100 * len(drift) / periods:.2f}", f"{100 * len(alerts) / periods:.2f}"])
    return rows


def vintages(folder: Path) -> list[list[object]]:
    """Loads successive releases, and sets the stored revisions beside a plain comparison of the files."""
    rows = []
    before = None
    with scratch() as project:
        job = Job(project, "monthly", 6)
        for run_id, file in enumerate(sorted(folder.glob("*.csv")), 1):
            frame = pd.read_csv(file).dropna()
            job.write(frame).call("run")
            if before is not None:
                both = before.merge(frame, on=["unique_id", "ds"])
                stored = (job.export("revisions").run_id == run_id).sum()
                moved = (job.export("changes").revisions != 0).sum()
                alerts = job.export("alerts").query("rule == 'revision'").resolved_at.isna().sum()
                rows.append([file.stem, (both.y_x != both.y_y).sum(), stored, moved, alerts])
            before = frame
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with the car parts, Jakarta and US retail files, and vintages/"
    )
    parser.add_argument("--count", type=int, default=60, help="shifted series in each simulation")
    parser.add_argument("--seed", type=int, default=2026)
    arguments = parser.parse_args()
    compile_kernels()
    cases = [("Gaussian", "normal"), ("Gaussian", "low"), ("Gaussian", "high"), ("Student's t, 3 df", "normal")]
    rows = [simulated_rates(*case, arguments.count, arguments.seed) for case in cases]
    show(
        ["noise", "sensitivity", "false alerts per 100 series-periods", "6σ shifts within 2", "1σ ramps within 8"], rows
    )
    if arguments.data:
        show(["data", "series-periods", "drift alerts per 100", "all alerts per 100"], real_rates(arguments.data))
        titles = ["release", "values that differ", "revisions stored", "forecasts that they moved", "revision alerts"]
        show(titles, vintages(arguments.data / "vintages"))


if __name__ == "__main__":
    main()
