"""The site file: the band, the receivers and where they stand."""

from semsense.site.site import Site

__all__ = ["Site"]
