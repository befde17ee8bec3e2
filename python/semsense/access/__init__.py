"""Spectrum access: from which channels are busy to which each user should take next."""

from semsense.access.controller import Controller

__all__ = ["Controller"]
