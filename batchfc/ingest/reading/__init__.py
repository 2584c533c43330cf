"""Tells what a table means: bytes to cells, then the header, the dates and the numbers. It stores nothing."""
