"""The rules for slow decay, on either side of their documented limits."""

import numpy as np
import pytest
from support.forecasts import MONTHS, one_step

from batchfc.monitor.quality import QualityWatch
from batchfc.store.alerts import WHOLE_DATASET

OPENS = "opens"
STAYS_OPEN = "stays open"


def findings(errors, drifting=(), **options):
    watch = QualityWatch(MONTHS, cutoff=23)
    watch.look(one_step(errors, **options))
    return watch.findings(drifting)


def verdicts(errors, **options):
    return {(f.rule, f.key): OPENS if f.may_open else STAYS_OPEN for f in findings(errors, **options)}


def grown(times, series=1):
    """Twelve errors of 0.5, and twelve that are this many times as large."""
    return np.tile([0.5] * 12 + [0.5 * times] * 12, (series, 1))


@pytest.mark.parametrize(("times", "verdict"), [(1.9, None), (2.1, STAYS_OPEN), (2.4, STAYS_OPEN), (2.6, OPENS)])
def test_accuracy_drops_when_errors_are_two_and_a_half_times_what_they_were(times, verdict):
    assert verdicts(grown(times)).get(("accuracy_drop", 1)) == verdict


@pytest.mark.parametrize(("times", "verdict"), [(1.7, None), (1.8, STAYS_OPEN), (2.1, STAYS_OPEN), (2.2, OPENS)])
def test_errors_of_over_twice_seasonal_naives_are_worse_than_naive(times, verdict):
    assert verdicts([0.5 * times] * 24, baseline_error=0.5).get(("worse_than_naive", 1)) == verdict


@pytest.mark.parametrize(("outside", "verdict"), [(3, None), (4, STAYS_OPEN), (5, OPENS)])
def test_coverage_fails_when_over_40_percent_fall_outside(outside, verdict):
    errors = [1.9] * (24 - outside) + [-2.0] * outside
    assert verdicts(errors).get(("coverage", 1)) == verdict


def test_the_messages_give_the_figures():
    assert [finding.message for finding in findings([0.5] * 12 + [1, 3] * 6, baseline_error=0.25)] == [
        "Errors over the last 12 months averaged 2, 4.0 times what they were before.",
        "Errors over the last 12 months averaged 2, and seasonal naive's 0.25.",
        "50% of the actuals in the last 12 months fell outside the 95% interval, where 5% should.",
    ]


def test_one_wild_period_is_no_decay():
    assert verdicts([0.5] * 23 + [1000], baseline_error=0.5) == {}


@pytest.mark.parametrize("period", [0, 12], ids=["earlier", "recent"])
@pytest.mark.parametrize(("gaps", "is_judged"), [(4, True), (5, False)])
def test_a_comparison_needs_eight_errors_on_each_side(period, gaps, is_judged):
    errors = grown(3)
    errors[:, period : period + gaps] = np.nan
    assert bool(verdicts(errors)) == is_judged


def test_an_intermittent_series_is_not_judged():
    assert verdicts(grown(3), intermittent=True, demand_mean=4) == {}


def test_a_smaller_drop_counts_over_twenty_series_that_are_not_totals():
    assert verdicts(grown(1.6, series=20)) == {("accuracy_drop", WHOLE_DATASET): OPENS}
    assert verdicts(grown(1.4, series=20)) == {("accuracy_drop", WHOLE_DATASET): STAYS_OPEN}
    assert verdicts(grown(1.6, series=20), totals=[1]) == {}


def test_a_datasets_alert_speaks_for_its_series():
    opened = [finding.key for finding in findings(grown(3, series=20)) if finding.may_open]
    assert opened == [WHOLE_DATASET]


def test_no_alert_opens_after_a_drift_alert():
    errors = grown(3, series=2)
    assert verdicts(errors, drifting={1}) == {("accuracy_drop", 1): STAYS_OPEN, ("accuracy_drop", 2): OPENS}
    assert set(verdicts(errors, drifting={WHOLE_DATASET}).values()) == {STAYS_OPEN}
