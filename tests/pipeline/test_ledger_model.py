"""After any sequence of events, the observations are those of a plain model of the ledger.

The model is told what each event means, such as that a version is a correction. batchfc has to find that out.
"""

import itertools
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.project import Project

from batchfc.commands.job import job
from batchfc.commands.retract import retract_run, undo
from batchfc.ingest.stage import ingest

START = date(2019, 1, 1)
HISTORY = 380
PRODUCTS = ("tea", "milk", "rice")
PICK = st.integers(0, 1000)


@dataclass(frozen=True)
class Line:
    product: str
    day: int
    status: str
    y: int
    z: int
    mistyped: bool = False


class Row(NamedTuple):
    product: str
    day: int
    value: int
    mistyped: bool


@dataclass
class Version:
    run: int
    rows: list
    """As the settings of its time read them."""
    withdrawn: bool = False

    @cached_property
    def days(self):
        return {row.day for row in self.rows if not row.mistyped}


@dataclass
class File:
    lines: list
    ids: dict
    deliveries: list = field(default_factory=list)
    """Each is a list of versions, of which each corrects the one before."""
    present: bool = True

    @property
    def days(self):
        return sorted({line.day for line in self.lines if not line.mistyped})


def expected(files, mode):
    values = {}
    strays = []
    claimed = set()
    for versions in (delivery for file in files for delivery in file.deliveries):
        standing = [version for version in versions if not version.withdrawn]
        for i, version in enumerate(standing):
            # What a later version no longer reaches back to has been left behind, and stands.
            until = min((min(later.days) for later in standing[i + 1 :]), default=np.inf)
            sums = {}
            for product, day, value, mistyped in version.rows:
                if mistyped and version is standing[-1]:
                    strays.append((product, day, value))
                elif not mistyped and day < until:
                    sums[product, day] = sums.get((product, day), 0) + value
            if mode == "replace":
                spanned = [day for day in range(min(version.days), max(version.days) + 1) if day < until]
                products = {row.product for row in version.rows}
                for cell in itertools.product(products, spanned):
                    values.pop(cell, None)
                    claimed.add(cell)
            for cell, value in sums.items():
                values[cell] = value + values.get(cell, 0) if mode == "append" else value
    days = [day for _, day in values]
    for product, day, value in reversed(strays):
        is_taken = (product, day) in values or (product, day) in claimed
        if min(days) <= day <= max(days) and (mode == "append" or not is_taken):
            values[product, day] = values.get((product, day), 0) + value
    return values


class Deliveries(RuleBasedStateMachine):
    mode = None

    @initialize(seed=PICK)
    def begin(self, seed):
        self.random = np.random.default_rng(seed)
        self.project = Project(Path(tempfile.mkdtemp()))
        self.project.settings["report"]["series_pages"] = 0
        summed = {} if self.mode == "revise" else {"aggregate": "sum", "missing": "gap"}
        self.project.dataset(None, "daily", 1, source="f*.csv", load=self.mode, models="naive", **summed)
        self.settings = self.project.settings["datasets"]["d"]
        self.ids = {product: product for product in PRODUCTS}
        self.files = []
        self.retractions = []
        self.protected_runs = {1}
        self.newest = -1
        self.add_file(self.lines_for(range(HISTORY)))

    def teardown(self):
        if hasattr(self, "project"):
            shutil.rmtree(self.project.folder)

    def lines_for(self, days):
        self.newest = max(self.newest, *days)
        statuses = ["paid"] if self.mode == "revise" else ["paid", "paid", "void"]
        cells = [(product, day, status) for day in days for product in PRODUCTS for status in statuses]
        return [Line(*cell, *self.random.integers(100, 10**6, 2).tolist()) for cell in cells]

    def path(self, file):
        return self.project.folder / f"f{self.files.index(file)}.csv"

    def present(self, pick):
        present = [file for file in self.files if file.present]
        return present[pick % len(present)]

    def load(self):
        config = self.project.config
        with job(config, "run", ["d"], lambda: self.project.now) as this:
            assert not ingest(this.store, config, "d", this.run_id, this.clock(), accept=True).problems
        return this.run_id

    def as_read(self, file):
        wanted = [line for line in file.lines if line.status == "paid" or "where" not in self.settings]
        column = self.settings.get("value", "y")
        return [Row(line.product, line.day, getattr(line, column), line.mistyped) for line in wanted]

    def deliver(self, file, lines, is_correction=True):
        file.lines = lines
        rows = (
            f"{file.ids[line.product]},{START + timedelta(line.day)},{line.status},{line.y},{line.z}\n"
            for line in lines
        )
        self.path(file).write_text("unique_id,ds,status,y,z\n" + "".join(rows))
        version = Version(self.load(), self.as_read(file))
        if not is_correction:
            file.deliveries.append([version])
        elif version.rows != file.deliveries[-1][-1].rows:
            file.deliveries[-1].append(version)
        return version.run

    def add_file(self, lines):
        self.files.append(File(lines, dict(self.ids)))
        self.deliver(self.files[-1], lines, is_correction=False)

    @rule(overlap=st.integers(0, 2), days=st.integers(1, 4))
    def a_new_file_comes(self, overlap, days):
        self.add_file(self.lines_for(range(self.newest + 1 - overlap, self.newest + 1 + days)))

    @rule(pick=PICK, days=st.integers(1, 4))
    def the_next_export_overwrites_a_file(self, pick, days):
        file = self.present(pick)
        file.ids = dict(self.ids)
        self.deliver(file, self.lines_for(range(self.newest + 1, self.newest + 1 + days)), is_correction=False)

    @rule(pick=PICK, row=PICK, every=st.booleans())
    def values_are_corrected(self, pick, row, every):
        file = self.present(pick)
        wrong = range(len(file.lines)) if every else [row % len(file.lines)]
        lines = [replace(line, y=line.y + 1, z=line.z + 1) if i in wrong else line for i, line in enumerate(file.lines)]
        self.deliver(file, lines)

    @rule(pick=PICK, row=PICK, years=st.sampled_from([None, -1, 1]))
    def a_row_is_struck_or_its_year_mistyped(self, pick, row, years):
        file = self.present(pick)
        line = file.lines[row % len(file.lines)]
        of_its_day = [other for other in file.lines if other.day == line.day]
        if len(of_its_day) % 3 == 0 and not any(other.mistyped for other in file.lines) and len(file.days) < 30:
            mistyped = [replace(line, day=line.day + 365 * years, mistyped=True)] if years else []
            self.deliver(file, [*(other for other in file.lines if other is not line), *mistyped])

    @rule()
    def mistyped_years_are_corrected(self):
        for file in (file for file in self.files if file.present):
            for line in (line for line in file.lines if line.mistyped):
                meant = replace(line, day=line.day + (365 if line.day < file.days[0] else -365), mistyped=False)
                self.deliver(file, [meant if other is line else other for other in file.lines])

    @rule(pick=PICK, rolls=st.booleans())
    def a_file_grows_or_rolls_on(self, pick, rolls):
        file = self.present(pick)
        rolls = rolls and len(file.days) >= 3 and not any(line.mistyped for line in file.lines)
        first_day = file.days[0]
        kept = [line for line in file.lines if not rolls or line.day != first_day]
        self.deliver(file, kept + self.lines_for([file.days[-1] + 1]))

    @rule(product=st.sampled_from(PRODUCTS))
    def an_id_is_renamed(self, product):
        file = self.files[-1]
        is_plain = len(file.lines) % 3 == 0 and not any(line.mistyped for line in file.lines)
        stands = not any(version.withdrawn for version in file.deliveries[-1])
        # A day's sum of several files is not what any one of them repeats.
        days = file.days
        is_mixed = self.mode == "append" and any(version.days & set(days) for version in self.versions(but=file))
        is_recent = len(days) >= 3 and days[-1] == self.newest
        if file.present and is_plain and stands and is_recent and not is_mixed:
            self.ids[product] = file.ids[product] = self.ids[product] + "+"
            self.protected_runs.add(self.deliver(file, file.lines + self.lines_for([self.newest + 1])))

    @precondition(lambda self: sum(file.present for file in self.files) > 1)
    @rule(pick=PICK)
    def a_file_is_archived(self, pick):
        file = self.present(pick)
        self.path(file).unlink()
        file.present = False
        self.load()

    def versions(self, but=None):
        return [
            version for file in self.files if file is not but for delivery in file.deliveries for version in delivery
        ]

    @rule(pick=PICK)
    def a_run_is_retracted(self, pick):
        runs = sorted({version.run for version in self.versions() if not version.withdrawn} - self.protected_runs)
        if runs:
            run = runs[pick % len(runs)]
            (outcome,) = retract_run(self.project.config, run, clock=lambda: self.project.now).datasets
            self.retractions.append(outcome.retraction_id)
            for version in self.versions():
                if version.run == run and not version.withdrawn:
                    version.withdrawn = outcome.retraction_id

    @precondition(lambda self: self.retractions)
    @rule(pick=PICK)
    def a_retraction_is_undone(self, pick):
        retraction = self.retractions.pop(pick % len(self.retractions))
        undo(self.project.config, retraction, clock=lambda: self.project.now)
        for version in self.versions():
            if version.withdrawn == retraction:
                version.withdrawn = False

    @rule(setting=st.sampled_from([("value", "z"), ("where", {"status": "paid"})]))
    def a_reading_setting_changes(self, setting):
        key, value = setting
        if self.settings.pop(key, None) is None:
            self.settings[key] = value
        run = self.load()
        for file in (file for file in self.files if file.present):
            versions = file.deliveries[-1]
            versions.append(Version(run, self.as_read(file), versions[-1].withdrawn))

    @invariant()
    def the_observations_are_the_models(self):
        rows = self.project.export("observations")
        assert rows.unique_id.nunique() == len(PRODUCTS)
        days = (rows.ds - np.datetime64(START)).dt.days
        found = dict(zip(zip(rows.unique_id.str.rstrip("+"), days, strict=True), rows.y, strict=True))
        wanted = expected(self.files, self.mode)
        assert set(found.items()) ^ set(wanted.items()) == set()


@pytest.mark.parametrize("mode", ["revise", "replace", "append"])
def test_the_observations_follow_from_the_deliveries(mode):
    machine = type(mode, (Deliveries,), {"mode": mode})
    budget = settings(max_examples=6, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(machine, settings=budget)
