"""Describes training runs, carries them out in parallel, and stores their results."""
