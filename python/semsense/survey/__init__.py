"""Calibrating a site from a survey, and locating from tables of power."""
