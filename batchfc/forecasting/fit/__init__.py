"""Runs the models on chunks of series, here or on workers."""
