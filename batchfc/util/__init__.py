"""Small tools that know nothing of forecasting."""
