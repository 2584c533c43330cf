"""One typed schema for the config file."""

from .dataset import Dataset, DriverSource, Source
from .schema import Config, Email

__all__ = ["Config", "Dataset", "DriverSource", "Email", "Source"]
