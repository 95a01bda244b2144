"""The default method, and the members that only it uses."""
