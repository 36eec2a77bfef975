"""The one type for an uncertain quantity, and the tables that describe it."""
