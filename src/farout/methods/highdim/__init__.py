"""Methods for tables with many columns."""
