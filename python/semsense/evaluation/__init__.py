"""Scores, studies and benchmarks."""
