"""Checks of a host and of a site, each with its remedy."""
