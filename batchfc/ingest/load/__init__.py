"""Enters what has arrived into the ledger, as far as the guard allows."""
