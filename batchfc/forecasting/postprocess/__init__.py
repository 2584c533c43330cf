"""From the models' forecasts to the published one: combining, reconciling, overrides and intervals."""
