"""The package version, written into every stored run and policy."""

__version__ = "0.1.0"
