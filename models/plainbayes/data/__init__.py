"""Reading tables, validating them, formulas, and reduction to sufficient statistics."""
