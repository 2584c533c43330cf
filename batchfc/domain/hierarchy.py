"""Which total each series of a hierarchy belongs to."""

from collections.abc import Iterable, Sequence

from . import ids


def parents_by_depth(parts: Iterable[str], id_width: int, levels: Sequence[int]) -> list[dict[str, str]]:
    """The parent of each part, then the parent of each of those totals, and so on up to the grand total."""
    layers: list[dict[str, str]] = []
    for part in parts:
        child = part
        for depth, total in enumerate(ids.ancestors(part, id_width, levels)):
            if depth == len(layers):
                layers.append({})
            layers[depth][child] = total
            child = total
    return layers
