"""Recordings and signal processing, with NumPy and SciPy only."""
