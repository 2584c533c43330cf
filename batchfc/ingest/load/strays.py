"""Says why rows with stray dates were rejected."""

from collections.abc import Sequence

from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import Delivery


def stray_rejects(dataset: StoredDataset, deliveries: Sequence[Delivery]) -> dict[str, list[tuple[int, str]]]:
    """The row and the reason of each, by file."""
    calendar = dataset.calendar
    file_of = {delivery.id: delivery.file for delivery in deliveries}
    reasons_by_file: dict[str, dict[int, str]] = {}
    for stray in dataset.facts.strays:
        when = calendar.name(calendar.period(stray.stamp))
        effect = "would overwrite what was delivered for it" if stray.overwrites else "lies beyond all the other data"
        advice = "if it is right, give it a file of its own"
        reasons = reasons_by_file.setdefault(file_of[stray.delivery], {})
        reasons[stray.row] = f"its date, in {when}, is far from the file's others and {effect}; {advice}"
    return {file: sorted(reasons.items()) for file, reasons in reasons_by_file.items()}
