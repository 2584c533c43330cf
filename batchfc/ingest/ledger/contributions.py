"""How much of each delivery still counts, and which wins where they disagree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from batchfc.ingest.sources.locations import natural
from batchfc.store.deliveries import MAIN, Delivery

from .rows import NEVER


class Contribution(NamedTuple):
    delivery: Delivery
    until: int
    """Its rows before this stamp count."""
    corrected: bool
    """If so, what counts of it is what a rolling window has left behind, and never a stray."""

    @property
    def last(self) -> int:
        return min(self.delivery.high_stamp, self.until - 1)


def contributions(standing: Sequence[Delivery], roles: Sequence[str]) -> list[Contribution]:
    """The winner first. `roles` are the sources that the config has now."""
    found: list[Contribution] = []
    for role in roles:
        own = list(_after_corrections([delivery for delivery in standing if delivery.role == role]))
        own = list(_without_copies(own)) if role == MAIN else _without_struck_plans(own)
        own.sort(key=lambda one: (one.delivery.position, natural(one.delivery.file), one.delivery.id))
        found += [one for one in own if not one.corrected or one.delivery.low_stamp < one.until]
    return found[::-1]


def _after_corrections(standing: Sequence[Delivery]) -> Iterator[Contribution]:
    """Newest first."""
    voided = {delivery.voids for delivery in standing}
    undone_from: dict[int, int] = {}
    for delivery in reversed(standing):
        if delivery.id not in voided:
            until = undone_from.get(delivery.chain, NEVER)
            yield Contribution(delivery, until, corrected=delivery.chain in undone_from)
            undone_from[delivery.chain] = until if delivery.undoes_from is None else min(until, delivery.undoes_from)


def _without_copies(own: Sequence[Contribution]) -> Iterator[Contribution]:
    """Each content is added once, under whatever names it came."""
    added: set[str] = set()
    for one in own:
        if one.delivery.mode == "append" and not one.corrected:
            if one.delivery.content in added:
                continue
            added.add(one.delivery.content)
        yield one


def truth_from(delivery: Delivery) -> int:
    """A driver file is the whole truth from its first date on. A plan of flags is that about all the future too."""
    if _is_plan(delivery) and delivery.details.future_from is not None:
        return min(delivery.first_stamp, delivery.details.future_from)
    return delivery.first_stamp


def _is_plan(delivery: Delivery) -> bool:
    return all(delivery.details.flags.values())


def _without_struck_plans(own: list[Contribution]) -> list[Contribution]:
    """A driver file that has gone counts only before the first date of the files that were there after it."""
    if all(one.delivery.gone_in is None for one in own):
        return own
    # In which run each ceased to be current: by the next version of its file, or by going.
    next_version: dict[str, int] = {}
    left_in = []
    for one in own:
        left_in.append(next_version.get(one.delivery.file, one.delivery.gone_in or NEVER))
        next_version[one.delivery.file] = one.delivery.run_id
    starts = np.array([truth_from(one.delivery) for one in own])
    reaches = np.array([NEVER if _is_plan(one.delivery) else one.delivery.high_stamp for one in own])
    stayed_until = np.array(left_in)

    def struck(one: Contribution) -> Contribution:
        gone = one.delivery
        if gone.gone_in is None:
            return one
        outlasts = stayed_until > gone.gone_in
        successors = outlasts & (reaches >= gone.low_stamp)
        if successors.any():
            return one._replace(until=min(one.until, int(starts[successors].min())))
        # Files of older measurements say nothing against newer ones that were archived, only against a forecast.
        future = gone.details.future_when_gone
        return one._replace(until=min(one.until, future)) if outlasts.any() and future is not None else one

    return [struck(one) for one in own]
