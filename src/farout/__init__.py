"""Find the strangest rows of a real table, and say why."""
