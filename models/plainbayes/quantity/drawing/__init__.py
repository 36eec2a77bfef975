"""The picture of a quantity, and the look and marks that every other picture shares."""
