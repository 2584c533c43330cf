"""What all models share: cutoffs, driver effects, combining, reconciling, intervals and workers."""
