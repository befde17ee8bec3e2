"""Synthetic signals and scenes, as IQ."""
