"""Methods that judge a value by what is usual in its context."""
