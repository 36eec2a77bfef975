"""What users import to lay out figures of their own."""
