"""What a run did, as it is printed, stored and shown in the run history."""

from pydantic import BaseModel

from batchfc.util.wording import counted


class DatasetOutcome(BaseModel):
    name: str
    new_values: int = 0
    revised_values: int = 0
    series_forecast: int | None = None
    """None if no new forecast was needed."""
    cutoff: str | None = None
    open_alerts: int = 0
    failures: list[str] = []
    replayed: tuple[int, int] | None = None
    """Periods, and the alerts that they would have raised."""
    withdrawn: int = 0
    restored: int = 0
    retraction_id: int | None = None

    def sentence(self) -> str:
        if self.replayed:
            return f"replayed {counted(self.replayed[0], 'period')}, with {counted(self.replayed[1], 'would-be alert')}"
        parts = [f"{counted(self.new_values, 'new value')}"] * bool(self.new_values)
        parts += [f"{self.revised_values:,} revised"] * bool(self.revised_values)
        parts += [f"{counted(self.withdrawn, 'value')} withdrawn"] * bool(self.withdrawn)
        if self.retraction_id:
            parts.append(f"to be undone with `--undo {self.retraction_id}`")
        if self.restored:
            parts.append(f"{counted(self.restored, 'value')} restored")
        if self.series_forecast is not None:
            parts.append(f"{counted(self.series_forecast, 'series')} forecast from {self.cutoff}")
        elif (self.withdrawn or self.restored) and self.cutoff and not self.failures:
            parts.append(f"the forecast from {self.cutoff} is current")
        elif not self.failures:
            parts.append("forecast unchanged" if self.cutoff else "no finished period to forecast from yet")
        return ", ".join(
            ["failed"] * bool(self.failures)
            + parts
            + [counted(self.open_alerts, "open alert")] * bool(self.open_alerts)
        )


class Summary(BaseModel):
    run_id: int
    datasets: list[DatasetOutcome] = []
    failures: list[str] = []
    """Of the report or a delivery."""
    report: str | None = None

    @property
    def ok(self) -> bool:
        return not self.failures and not any(outcome.failures for outcome in self.datasets)
