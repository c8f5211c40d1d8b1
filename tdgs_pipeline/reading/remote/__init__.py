"""Shots on servers. Each module needs its extra, and is imported only for an address of its kind."""

from tdgs_pipeline.reading.limits import LayoutError


class UnreachableError(LayoutError):
    """The server does not answer, so its other shots will fare no better."""
