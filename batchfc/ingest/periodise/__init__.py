"""From observations to complete periods, which can be forecast from."""
