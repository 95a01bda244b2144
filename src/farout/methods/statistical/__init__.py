"""Methods that judge a row by a model of the columns' distributions."""
