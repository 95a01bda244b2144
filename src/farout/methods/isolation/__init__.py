"""Methods that judge a row by how easily it is cut off from the rest."""
