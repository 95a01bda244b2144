"""Methods that judge a row by its distance from other rows."""
