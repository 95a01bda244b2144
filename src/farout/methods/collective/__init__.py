"""Methods whose findings are sets of rows."""
