"""The commands. Each imports what it needs when it is called, so that `--help` and `status` start quickly."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from batchfc.errors import UsageError
from batchfc.util.clock import system_clock

from .terminal import log, progress, say

if TYPE_CHECKING:
    from batchfc.config import Config
    from batchfc.domain.summary import Summary

app = typer.Typer(
    help="A forecasting job that you set up once and leave running.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

dataset_app = typer.Typer(help="Rename or drop a stored dataset.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(dataset_app, name="dataset")

CONFIG = Path("config.toml")
ConfigPath = Annotated[Path, typer.Option("--config", help="The config file.")]
Datasets = Annotated[list[str] | None, typer.Option("--dataset", help="Only this dataset. May be repeated.")]
OneDataset = Annotated[str | None, typer.Option("--dataset", help="The dataset's name.")]
Series = Annotated[str | None, typer.Option("--series", help="The series' id.")]
Output = Annotated[Path | None, typer.Option(help="A .csv, .xlsx or .parquet file to write instead of stdout.")]
DAY = ["%Y-%m-%d"]
DAY_MONTH_OR_YEAR = [*DAY, "%Y-%m", "%Y"]


def _load(path: Path) -> "Config":
    from batchfc.config.load import load

    return load(path)


def conclude(summary: "Summary") -> NoReturn:
    """Prints what a run did, and exits with its status."""
    say(f"Run {summary.run_id}: {'ok' if summary.ok else 'failed'}")
    for outcome in summary.datasets:
        say(f"  {outcome.name}: {outcome.sentence()}")
    if summary.report:
        say(f"Report: {summary.report}")
    sys.exit(0 if summary.ok else 1)


@app.command()
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Where to write it.")] = None,
    file: Annotated[Path | None, typer.Option("--from", help="Infer the config from this file.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Write a config with example data, or one inferred from your file."""
    from batchfc.commands.init import init

    path = init((folder or Path()) / config, file, system_clock())
    option = "" if path == CONFIG else f" --config {path}"
    say(f"Wrote {path}. Next: `batchfc check{option}`, then `batchfc run{option}`.")


@app.command()
def check(
    send_test_mail: Annotated[bool, typer.Option("--send-test-mail", help="Also send a mail.")] = False,
    send_test_post: Annotated[bool, typer.Option("--send-test-post", help="Also post to the webhook.")] = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Validate the config, read the sources, and try the database and the mail login. Changes nothing."""
    loaded = _load(config)
    from batchfc.commands.check import check

    ok = True
    for line in check(loaded, system_clock(), send_test_mail, send_test_post):
        if line.ok:
            say(line.text)
        else:
            log.error("%s", line.text.strip())
            ok = False
    sys.exit(0 if ok else 1)


@app.command()
def run(
    datasets: Datasets = None,
    force: Annotated[bool, typer.Option("--force", help="Refit unchanged data too.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Take a load that was held, as it changes much of the history.")
    ] = False,
    accept_clock: Annotated[
        bool, typer.Option("--accept-clock", help="Trust a clock that is behind data already in use.")
    ] = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Ingest, forecast, monitor, report and notify, once."""
    loaded = _load(config)
    from batchfc.run import run

    conclude(run(loaded, datasets or [], force, accept, progress=progress, accept_clock=accept_clock))


@app.command()
def serve(config: ConfigPath = CONFIG) -> None:
    """Stay up, and run on the schedule."""
    from batchfc.scheduler.serve import serve

    serve(config)


@app.command()
def replay(
    since: Annotated[
        datetime,
        typer.Option("--from", formats=DAY_MONTH_OR_YEAR, metavar="DATE", help="The first period to forecast."),
    ],
    datasets: Datasets = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Step through history as if the job had run each period, for a track record and would-be alerts."""
    from batchfc.commands.replay import replay

    conclude(replay(_load(config), since.date(), datasets or [], progress=progress))


@app.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, config: ConfigPath = CONFIG
) -> None:
    """Show the last and next run, freshness, alerts and unsent mail. Exits with 1 unless all is well."""
    from batchfc.commands.status import status

    found = status(_load(config), system_clock())
    say(found.model_dump_json(indent=2) if as_json else "\n".join(found.lines()))
    sys.exit(0 if found.healthy else 1)


@app.command()
def report(dataset: OneDataset = None, series: Series = None, config: ConfigPath = CONFIG) -> None:
    """Render the report again from the store, or add the page of a series that got none."""
    from batchfc.commands.report import report

    say(str(report(_load(config), system_clock(), dataset, series)))


@app.command()
def export(
    table: Annotated[
        str,
        typer.Argument(help="Such as forecasts, observations, accuracy, alerts or rejects."),
    ],
    datasets: Datasets = None,
    model: Annotated[str, typer.Option(help="For forecasts: a model's name, `combined`, or `all`.")] = "published",
    history: Annotated[bool, typer.Option("--history", help="For forecasts: every stored cutoff.")] = False,
    by: Annotated[str | None, typer.Option(help="For forecasts: totals by month, quarter or year.")] = None,
    output: Output = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Print a table as CSV, or write it to a file."""
    from batchfc.export import files, tables
    from batchfc.store.database import open_store

    loaded = _load(config)
    with open_store(loaded) as store:
        store.require_data()
        with store.reading() as connection:
            frame = tables.export(connection, loaded, table, datasets or [], model, history, by)
    files.write(frame, output, table)


@app.command()
def retract(
    run_id: Annotated[int | None, typer.Option("--run", help="Withdraw what this run loaded.")] = None,
    dataset: OneDataset = None,
    file: Annotated[str | None, typer.Option(help="With --run: only this file.")] = None,
    series: Series = None,
    undo: Annotated[int | None, typer.Option(metavar="ID", help="Undo this retraction.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Withdraw a bad delivery or a series, and the forecasts built on it; or undo that."""
    from batchfc.commands import retract

    if run_id and not (series or undo):
        summary = retract.retract_run(_load(config), run_id, dataset, file, progress=progress)
    elif dataset and series and not (run_id or file or undo):
        summary = retract.retract_series(_load(config), dataset, series, progress=progress)
    elif undo and not (run_id or file or series):
        summary = retract.undo(_load(config), undo, progress=progress)
    else:
        raise UsageError("Say what to retract: --run ID, or --dataset NAME --series ID. --undo ID undoes either.")
    conclude(summary)


@dataset_app.command()
def rename(old: str, new: str, config: ConfigPath = CONFIG) -> None:
    """Give a stored dataset a new name, with its history, forecasts and record."""
    from batchfc.commands import catalogue

    loaded = _load(config)
    catalogue.rename(loaded, old, new)
    advice = "" if new in loaded.datasets else f" Rename it in {config} too, before the next run."
    say(f"Renamed {old} to {new}.{advice}")


@dataset_app.command()
def drop(name: str, config: ConfigPath = CONFIG) -> None:
    """Delete all that is stored of a dataset. It cannot be undone."""
    from batchfc.commands import catalogue

    loaded = _load(config)
    if sys.stdin.isatty():
        typer.confirm(f"Delete the observations, forecasts and alerts of {name} for good?", abort=True)
    catalogue.drop(loaded, name)
    advice = " It is still in the config, so the next run starts it afresh." if name in loaded.datasets else ""
    say(f"Dropped {name}.{advice}")


@app.command()
def mute(
    until: Annotated[
        datetime, typer.Option(formats=DAY, metavar="DATE", help="The last silent day. A past one unmutes.")
    ],
    dataset: OneDataset = None,
    series: Series = None,
    rule: Annotated[str | None, typer.Option(help="The rule's name.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Silence a series, a rule, or one rule for one series, until a date."""
    from batchfc.commands.mute import mute

    mute(_load(config), dataset, series, rule, until.date())
    say(f"Muted through {until:%Y-%m-%d}.")


@app.command()
def whatif(
    dataset: Annotated[str, typer.Option(help="The dataset's name.")],
    drivers: Annotated[Path, typer.Option(help="A table of other future values of its known drivers.")],
    output: Output = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Print the forecast under other future drivers. Stores nothing."""
    from batchfc.commands.whatif import whatif
    from batchfc.export import files

    forecasts = whatif(_load(config), dataset, drivers, system_clock())
    files.write(forecasts, output, "forecasts")
