"""From drafts to a sheet: the pooled models' paths, then the mean of the members that are not plainly broken."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.batch import COMBINED, SPREAD, STATISTICAL, ForecastBatch, Trait, line_count
from batchfc.forecasting.fit.fitting import LEFT_OUT, OK, Draft, setback
from batchfc.forecasting.fit.training import Pools
from batchfc.forecasting.spec import FALLBACK, FitSpec
from batchfc.models.base import State
from batchfc.util.arrays import Bools, Floats, mean_of_known


def combine(
    setup: FitSpec, drafts: Sequence[Draft], pools: Pools, cutoff: int, kind: str, states: Mapping[int, State]
) -> ForecastBatch:
    """What befalls a model here is noted in `states`, for the series that are in it."""
    models = list(setup.models)
    _add_pooled(drafts, models, pools, states)
    lines = np.full((len(drafts), line_count(models, setup.levels), max(d.lines.shape[1] for d in drafts)), np.nan)
    position = {name: i for i, name in enumerate(models)}
    keys, origins = np.array([d.key for d in drafts]), np.array([d.origin for d in drafts])
    sheet = ForecastBatch(
        cutoff, kind, models, setup.levels, keys, origins, np.array([d.traits for d in drafts], dtype=float), lines
    )
    spread = sheet.line(SPREAD)
    for i, one in enumerate(drafts):
        steps = one.lines.shape[1]
        lines[i, : len(models), :steps], spread[i, :steps] = one.lines[:-1], one.lines[-1]
    for name in models:
        sheet.line(name)[:] = sheet.clip(sheet.line(name))
    paths, sparse = lines[:, : len(models)], sheet.trait(Trait.SPARSE) > 0
    listed = np.where(sparse, np.isin(models, setup.sparse), np.isin(models, setup.dense)) & ~np.isnan(paths[:, :, 0])
    broken = _broken(sheet, np.where(listed[:, :, None], paths, np.nan), listed)
    used = listed & ~broken
    used[~used.any(axis=1), position[FALLBACK]] = True
    members = np.where(used[:, :, None], paths, np.nan)
    combined = sheet.line(COMBINED)
    combined[:] = mean_of_known(members, axis=1)
    # Members that disagree know less than each one's own variance claims.
    spread[:] = np.sqrt(spread**2 + mean_of_known((members - combined[:, None]) ** 2, axis=1))
    chosen = sheet.line(setup.publish)
    usable = ~np.isnan(chosen[:, :1]) & ~(
        broken[:, position[setup.publish], None] if setup.publish in position else np.False_
    )
    sheet.line(STATISTICAL)[:] = np.where(usable, chosen, combined)
    for i, one in enumerate(drafts):
        if state := states.get(one.key):
            state["members"] = [name for name, is_used in zip(models, used[i].tolist(), strict=True) if is_used]
            for j in np.flatnonzero(broken[i]):
                state["models"][models[j]] |= {
                    "status": LEFT_OUT,
                    "reason": "its forecast is far beyond the series' range",
                }
    if FALLBACK not in (*setup.dense, setup.publish):
        sheet.line(FALLBACK)[~used[:, position[FALLBACK]]] = np.nan
    return sheet


def _add_pooled(drafts: Sequence[Draft], models: list[str], pools: Pools, states: Mapping[int, State]) -> None:
    for name, pool in pools.items():
        own = [one for one in drafts if name in one.pending]
        if isinstance(pool, Exception):
            outcome = setback(pool)
        else:
            outcome, inputs = {"status": OK, "state": {"windows": pool.count}}, [one.pending[name] for one in own]
            paths = pool.predict_batch([p.window for p in inputs], [], []) if inputs else []
            for one, pending, path in zip(own, inputs, paths, strict=True):
                one.lines[models.index(name)] = pending.restore.mean(path.mean)  # type: ignore[union-attr]
        for one in own:
            if one.key in states:
                states[one.key]["models"][name] |= outcome


def _broken(sheet: ForecastBatch, members: Floats, listed: Bools) -> Bools:
    """Further from the other members than the spread and the series' whole range allow, or far outside that range."""
    span, naive = sheet.trait(Trait.RANGE), sheet.line(FALLBACK)
    count = listed.sum(axis=1)[:, None, None]
    ordered = np.sort(members, axis=1)
    middle = sum(np.take_along_axis(ordered, at.clip(0), axis=1) for at in ((count - 1) // 2, count // 2)) / 2
    spread = np.minimum(sheet.line(SPREAD), 2 * span)
    apart = (np.abs(members - middle) > (2 * span + 4 * spread + 1e-6 * np.abs(naive))[:, None]) & (count > 2)
    reach = 20 * (span + np.abs(naive)) * (1 + np.arange(1, sheet.steps + 1) / sheet.trait(Trait.LENGTH))
    return (apart | (np.abs(members - naive[:, None]) > reach[:, None] + 1e-9)).any(axis=2)
