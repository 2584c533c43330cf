"""One pass of the five stages: ingest, forecast, monitor, report, notify. They meet only in the store."""

from collections.abc import Sequence

from batchfc.clock import Clock, system_clock
from batchfc.config import Config
from batchfc.forecasting.stage import forecast
from batchfc.ingest.stage import ingest
from batchfc.job import Job, job
from batchfc.monitor.stage import monitor
from batchfc.notify.stage import notify, ping_heartbeat, report_outage
from batchfc.progress import Progress, silent
from batchfc.summary import Summary


def run(
    config: Config,
    datasets: Sequence[str] = (),
    force: bool = False,
    accept: bool = False,
    clock: Clock = system_clock,
    progress: Progress = silent,
) -> Summary:
    names = config.chosen(datasets)
    with report_outage(config, clock), job(config, "run", clock) as this:
        for name in names:
            with this.dataset(name) as outcome:
                with this.surviving(name):
                    this.take_in(outcome, ingest(this.store, config, name, this.run_id, clock(), accept))
                refresh(this, name, progress, force)
        this.render_report()
        notify(this.store, config, this.summary, clock())
    ping_heartbeat(config, this.summary, clock())
    return this.summary


def refresh(this: Job, name: str, progress: Progress, force: bool = False) -> None:
    """Bring a dataset's forecasts, accuracy and alerts up to date with what is stored."""
    store, config = this.store, this.config
    with this.surviving(name):
        this.outcome(name).series_forecast = forecast(
            store, config, name, this.run_id, this.clock(), this.workers, progress, force
        )
    with this.surviving(name):
        monitor(store, config, name, this.clock())
