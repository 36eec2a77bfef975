"""NUTS through nutpie: compile once, whiten at the peak, sample, and audit the draws."""
