"""Turns a training window into what each model is given, and the model's forecast back."""
