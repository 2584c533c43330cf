"""One typed schema for the config file."""

from .dataset import Dataset
from .schema import Config, Email
from .source import DriverSource, Source

__all__ = ["Config", "Dataset", "DriverSource", "Email", "Source"]
