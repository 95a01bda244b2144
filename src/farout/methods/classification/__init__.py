"""Methods that learn a boundary, from normal rows or from labels."""
