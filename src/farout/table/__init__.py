"""From a file, frame or array to a typed table, and from that to numbers and codes."""
