"""What an argument can be: a constant or a value for each group, pooled, or a regression."""
