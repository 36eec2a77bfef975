"""The version, which pyproject.toml also gives."""

__version__ = "0.2.0"
