"""From dates as written to a dataset's stamps: zones, daylight saving, period ends, and what the calendar learns."""

from dataclasses import replace

import numpy as np

from batchfc.errors import SourceError
from batchfc.periods.calendar import Calendar, month_number, weekday, zone_offsets
from batchfc.periods.frequency import DAY, HOUR
from batchfc.util.arrays import Bools, Ints

from .date_forms import Grain
from .dates import Dates

NO_STAMP = np.iinfo(np.int64).min
NOON = 12 * HOUR
QUARTER_HOUR = HOUR // 4
MAX_ZONE_OFFSET = 14 * HOUR


def to_stamps(dates: Dates, index: Ints, series: Ints, calendar: Calendar, zone: str | None, at_end: bool) -> Ints:
    """One for each cell in `index`. NO_STAMP for a local time that the clocks skipped."""
    wall = dates.wall
    given = ~np.isnan(dates.offset)
    instant = wall - np.nan_to_num(dates.offset).astype(np.int64)
    used = np.bincount(index, minlength=len(wall)) > 0
    if not calendar.frequency.sub_daily:
        timed = bool((wall[used] % DAY).any())
        wall = _local_wall(dates, used, calendar, zone)
        on_firsts = (
            calendar.frequency.months and (month_number(wall[used] // DAY - 1) != month_number(wall[used] // DAY)).all()
        )
        return (wall - (at_end and (timed or bool(on_firsts))) * (dates.grain == Grain.DAY))[index]
    if not calendar.zoned:
        return wall[index] - at_end
    if not zone:
        return np.where(given, instant, calendar.instant(wall))[index] - at_end
    # Some publishers label an hour by the clock at its end, and some by the clock at its start plus one.
    tries = [_in_zone(wall - early, zone, index, series) + early - at_end for early in range(1 + at_end)]
    tries = [np.where(stamps < NO_STAMP // 2, NO_STAMP, stamps) for stamps in tries]
    local = min(tries, key=lambda stamps: _clashes(stamps, series)) if at_end else tries[0]
    return np.where(given[index], instant[index] - at_end, local)


def _local_wall(dates: Dates, used: Bools, calendar: Calendar, zone: str | None) -> Ints:
    """The times on the dataset's own clock, which says what day each is. `zone` is the source's."""
    wall = dates.wall
    # Midnight with an offset is how programs write a plain date, so it is not moved to another zone.
    if not (wall[used] % DAY).any():
        return wall
    local_zone = calendar.timezone or zone
    if not local_zone:
        _refuse_midnights_in_utc(dates, used, calendar)
        return wall
    given = ~np.isnan(dates.offset)
    instant = wall - np.nan_to_num(dates.offset).astype(np.int64)
    local = instant + zone_offsets(instant, local_zone)
    if not (local[used] % DAY).any() and _may_be_midnights_in_utc(dates, used):
        return local
    if zone and zone != local_zone:
        instant = np.where(given, instant, _localise(wall, zone)[2])
        return instant + zone_offsets(instant, local_zone)
    return np.where(given, local, wall)


def _may_be_midnights_in_utc(dates: Dates, used: Bools) -> bool:
    """Whether days lie between the times, and all have one time of day but for the hour of daylight saving."""
    times = np.unique(dates.wall[used])
    clocks = np.unique(times % DAY)
    if len(times) < 2 or np.diff(times).min() < DAY - HOUR or (clocks % QUARTER_HOUR).any():
        return False
    offsets = dates.offset[used]
    if len(clocks) == 1:
        # Without an offset, only daylight saving gives UTC away. And noon is a common way to write a plain date.
        return bool((offsets == 0).all() and clocks[0] != NOON)
    an_hour_apart = len(clocks) == 2 and clocks[1] - clocks[0] in (HOUR, DAY - HOUR)
    return an_hour_apart and not np.nan_to_num(offsets).any()


def _refuse_midnights_in_utc(dates: Dates, used: Bools, calendar: Calendar) -> None:
    """East of Greenwich, midnight is still the day before in UTC. West of it the date is right as it stands."""
    if not _may_be_midnights_in_utc(dates, used):
        return
    wall = dates.wall[used]
    early = wall[wall % DAY >= DAY - MAX_ZONE_OFFSET]
    if calendar.frequency.months:
        early = early[calendar.period(early) != calendar.period(early + DAY)]
    if len(early):
        example = str(early[0].astype("M8[s]")).replace("T", " ")
        raise SourceError(
            f"its times, such as {example}, look like local midnights stored as UTC, and would land a period early; "
            'set `timezone` to their zone, such as "Europe/Berlin", or to "UTC" to keep their dates'
        )


def _localise(wall: Ints, zone: str) -> tuple[Bools, Bools, Ints, Ints]:
    """Whether each time exists under the offset of the day before and of the day after, and those two instants."""
    before, after = (wall - zone_offsets(wall + shift, zone) for shift in (-DAY, DAY))
    return before + zone_offsets(before, zone) == wall, after + zone_offsets(after, zone) == wall, before, after


def _in_zone(wall: Ints, zone: str, index: Ints, series: Ints) -> Ints:
    exists_before, exists_after, before, after = _localise(wall, zone)
    stamps = np.where(exists_before, before, np.where(exists_after, after, NO_STAMP + 2))[index]
    repeated = np.flatnonzero((exists_before & exists_after & (before != after))[index])
    steps = np.sign(np.diff(wall[index]))
    seen: set[tuple[int, int]] = set()
    # The repeated autumn hour: a series' first row is the earlier hour, unless the file runs newest first.
    for row in repeated[:: -1 if steps.sum() < 0 else 1].tolist():
        key = (int(series[row]), int(wall[index[row]]))
        stamps[row] = after[index[row]] if key in seen else stamps[row]
        seen ^= {key}
    return stamps


def _clashes(stamps: Ints, series: Ints) -> int:
    real = stamps != NO_STAMP
    return len(stamps) - len(np.unique(stamps[real] * (int(series.max(initial=0)) + 1) + series[real]))


def learn(calendar: Calendar, dates: Dates, used: Bools, first_load: bool, week_given: bool, at_end: bool) -> Calendar:
    """What the config leaves to the data: the day on which weeks start, and the offsets of hourly timestamps."""
    wall = dates.wall[used]
    offset = dates.offset[used]
    if calendar.frequency.in_weeks and first_load and len(wall):
        days = np.unique(_local_wall(dates, used, calendar, calendar.timezone)[used] // DAY)
        usual = int(np.bincount(weekday(days)).argmax())
        if np.mean(weekday(days) == usual) > 0.75:
            ends = at_end and bool((dates.grain[used] == Grain.DAY).all())
            start = calendar.week_start if week_given else (usual + ends) % 7
            return replace(calendar, week_start=start, week_label=(usual - start) % 7)
    given = ~np.isnan(offset)
    if calendar.frequency.sub_daily and not calendar.timezone and given.any() and (first_load or calendar.offsets):
        offsets = offset[given].astype(np.int64)
        instants = wall[given] - offsets
        kept = [pair for pair in calendar.offsets if not instants.min() <= pair[0] <= instants.max()]
        pairs = np.unique(
            np.r_[np.column_stack([instants, offsets]), np.array(kept, dtype=np.int64).reshape(-1, 2)], axis=0
        )
        changes = pairs[np.r_[True, np.diff(pairs[:, 1]) != 0]]
        # Offsets that change more often than a zone's do are several zones, and UTC is all that they share.
        if len(changes) > 4 + np.ptp(pairs[:, 0]) / (90 * DAY):
            return replace(calendar, offsets=calendar.offsets or ((int(pairs[0, 0]), int(pairs[0, 1]) % HOUR),))
        return replace(calendar, offsets=tuple((int(instant), int(ahead)) for instant, ahead in changes))
    return calendar


def far_off(stamps: Ints, now: int, yearly: bool) -> Bools:
    """Dates that stand apart from nearly all the others by more than those span, as a mistyped year does."""
    year = int(365.25 * DAY)
    days, counts = np.unique(stamps // DAY * DAY, return_counts=True)
    if len(days) < 2:
        return stamps > now + 10 * year
    cumulative, few = np.cumsum(counts), max(1, len(stamps) // 20)
    low = int(np.searchsorted(cumulative, few, side="right")) if len(days) > 4 else len(days) // 2
    high = int(np.searchsorted(cumulative, len(stamps) - few)) if len(days) > 4 else low
    low, high = min(low, len(days) - 1), max(high, min(low, len(days) - 1))
    gaps = np.diff(days)
    limit = max(days[high] - days[low], (50 if yearly else 5) * year)
    # A date still to come needs less of a gap to be suspect.
    wide = np.flatnonzero((gaps > limit) | ((gaps > (2.5 if yearly else 1.9) * year) & (days[1:] > now + year)))
    first = max((days[i + 1] for i in wide if i < low), default=days[0])
    last = min((days[i] for i in wide if i >= high), default=days[-1])
    return (stamps < first) | (stamps >= last + DAY)
