"""From sources to complete periods.

`sources` fetches tables and `parsing` tells what they mean. `load` enters them into the `ledger`, `periodise` makes
complete periods of what is observed, and `adjustments` reads what planners add. There are three ways through those:
`stage` for a run, `memory` for a first run without a store, and `preview` for `batchfc check`.
"""
