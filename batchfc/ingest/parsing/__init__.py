"""Tells what a table means: its header, its dates and its numbers. It stores nothing."""
