"""What every layout turns a table into: cells that each have a series, a stamp and a number."""

from dataclasses import dataclass

import numpy as np

from batchfc.util.arrays import Bools, Floats, Ints


@dataclass
class Block:
    """The cells of one driver, or of one value column. Each array has an element for each cell."""

    driver: str
    names: list[str]
    series: Ints
    """Positions in `names`."""
    stamps: Ints
    values: Floats
    rows: Ints
    blanks: "Block | None" = None
    """The cells that have a series and a date, but no number."""

    def where(self, chosen: Bools) -> "Block":
        return Block(
            self.driver, self.names, self.series[chosen], self.stamps[chosen], self.values[chosen], self.rows[chosen]
        )

    def filled(self, good: Bools) -> "Block":
        """The good cells that have a number, with the other good ones as its `blanks`."""
        is_blank = np.isnan(self.values)
        if good.all() and not is_blank.any():
            return self
        block = self.where(good & ~is_blank)
        block.blanks = self.where(good & is_blank)
        return block
