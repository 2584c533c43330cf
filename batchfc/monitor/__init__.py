"""Accuracy, detectors, and the life of an alert."""
