"""Findings, and their forms: words, tables, JSON and CSV."""
