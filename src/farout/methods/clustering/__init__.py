"""Methods that judge a row by how it sits among clusters."""
