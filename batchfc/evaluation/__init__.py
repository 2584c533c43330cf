"""Forecasts beside what happened: errors, accuracy and totals over time."""
