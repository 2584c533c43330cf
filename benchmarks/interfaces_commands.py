"""Every command in turn on one monthly project, on SQLite and on PostgreSQL. The servers' own time is not counted."""

import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass

from harness import HERE, Cost, Job, command, measure, scratch, show
from interfaces_inputs import SCALES, Choice, Sales, megabytes, seconds

sys.path.insert(0, str(HERE.parent / "tests"))
from support.inbox import Inbox
from support.postgres import Postgres

SERIES = 20
FIRST_RUN = "run, the first"
# Long enough to start and fall idle. The runs that it starts cost what `run` does.
SECONDS_SERVED = 8
REPLAYED_PERIODS = 2


@dataclass
class Project:
    job: Job
    sales: Sales
    warehouse: str
    """The URL of a database for outputs."""


Step = Callable[[Project], Cost]


def plain(*arguments: str) -> Step:
    return lambda project: project.job.call(*arguments)


def export(table: str, file: str, *options: str) -> Step:
    return lambda project: project.job.call("export", table, *options, "--output", project.job.folder / file)


def init(project: Project) -> Cost:
    folder = project.job.folder
    return measure([*command(), "init", folder / "started", "--from", folder / "data.csv"])


def new_month(project: Project) -> Cost:
    return project.job.write(project.sales.as_known()).call("run")


def with_outputs(project: Project) -> Cost:
    job = project.job
    files = [{"table": "forecasts", "file": f"out/forecasts.{suffix}"} for suffix in ("csv", "xlsx", "parquet")]
    job.config["outputs"] = [*files, {"table": "forecasts", "url": project.warehouse, "into": "plan"}]
    cost = job.call("run")
    del job.config["outputs"]
    return cost


def with_planners_files(project: Project) -> Cost:
    """The run after those that wrote the workbook and read it."""
    job = project.job
    stock = project.sales.future[["unique_id"]].drop_duplicates().assign(on_hand=100)
    stock.to_csv(job.folder / "stock.csv", index=False)
    settings = job.config["datasets"]["data"]
    settings |= {"overrides": "plan.xlsx", "orders": {"lead_time": 2, "stock": "stock.csv"}}
    job.config["outputs"] = [{"table": "forecasts", "file": "plan.xlsx", "layout": "wide"}]
    *_, cost = [job.call("run") for _ in range(3)]
    del job.config["outputs"], settings["overrides"], settings["orders"]
    # So that the next step does not pay for the pages without orders.
    job.call("run")
    return cost


def mailed(*arguments: str) -> Step:
    def step(project: Project) -> Cost:
        with Inbox() as inbox:
            project.job.config["email"] = inbox.settings | {"when": "always"}
            cost = project.job.call(*arguments)
            del project.job.config["email"]
        assert inbox.mails, "no mail came"
        return cost

    return step


def serve(project: Project) -> Cost:
    job = project.job
    job.config["schedule"] = {"cron": "0 6 1 1 *"}
    cost = measure(["timeout", "--preserve-status", SECONDS_SERVED, *command(), "serve", "--config", job.saved()])
    del job.config["schedule"]
    return cost


def whatif(project: Project) -> Cost:
    plan = project.job.folder / "plan.csv"
    project.sales.future[["unique_id", "ds"]].assign(known0=1).to_csv(plan, index=False)
    return project.job.call("whatif", "--dataset", "data", "--drivers", plan)


def replay(project: Project) -> Cost:
    sales = project.sales
    return project.job.call("replay", "--from", sales.dates[sales.periods - REPLAYED_PERIODS].date())


def rename(project: Project) -> Cost:
    cost = project.job.call("dataset", "rename", "data", "renamed")
    project.job.call("dataset", "rename", "renamed", "data")
    return cost


STEPS: dict[str, Step] = {
    "init --from": init,
    "check, with a test mail": mailed("check", "--send-test-mail"),
    FIRST_RUN: plain("run"),
    "run, one new month": new_month,
    "run, nothing new": plain("run"),
    "run, nothing new in a workbook and stock": with_planners_files,
    "run, four new outputs": with_outputs,
    "run, mailing the report and a workbook": mailed("run", "--force"),
    "serve, until idle": serve,
    "status": plain("status"),
    "report": plain("report"),
    "report --series": plain("report", "--dataset", "data", "--series", "s000007"),
    "export to .csv": export("forecasts", "export.csv"),
    "export to .xlsx": export("forecasts", "export.xlsx"),
    "export to a wide .xlsx": export("forecasts", "wide.xlsx", "--layout", "wide"),
    "export all history to .parquet": export("forecasts", "export.parquet", "--model", "all", "--history"),
    "whatif": whatif,
    "replay": replay,
    "mute": plain("mute", "--dataset", "data", "--series", "s000007", "--until", "2100-01-01"),
    "retract --series": plain("retract", "--dataset", "data", "--series", "s000003"),
    "retract --undo": plain("retract", "--undo", "1"),
    "dataset rename": rename,
    "dataset drop": plain("dataset", "drop", "data"),
}
NEEDED = {"retract --undo": "retract --series"}


def report(choice: Choice) -> None:
    wanted = choice.among("commands", STEPS)
    if not wanted:
        return
    needed = {FIRST_RUN, *wanted, *(NEEDED[name] for name in wanted if name in NEEDED)}
    steps = {name: step for name, step in STEPS.items() if name in needed}
    on_sqlite = [_costs(steps, SERIES * scale, "sqlite:///store.db", "sqlite:///warehouse.db") for scale in SCALES]
    with closing(Postgres()) as server:
        on_postgres = [_costs(steps, SERIES * scale, server.create(), server.create()) for scale in SCALES]
    rows = []
    for name in wanted:
        sqlite = [costs[name] for costs in on_sqlite]
        postgres = [costs[name] for costs in on_postgres]
        rows.append([name, seconds(sqlite), megabytes(sqlite), seconds(postgres), megabytes(postgres)])
    sizes = " → ".join(str(SERIES * scale) for scale in SCALES)
    show([f"command, on {sizes} series", "SQLite, CPU s", "peak MB", "PostgreSQL, CPU s", "peak MB"], rows)


def _costs(steps: Mapping[str, Step], series: int, store: str, warehouse: str) -> dict[str, Cost]:
    sales = Sales(series=series, periods=60, known=1)
    with scratch() as folder:
        job = sales.job(folder).write(sales.as_known(periods_ago=1))
        job.config["database"] = {"url": store}
        project = Project(job, sales, warehouse)
        return {name: step(project) for name, step in steps.items()}
