"""Exact neighbour search over numbers, categories and blanks."""
