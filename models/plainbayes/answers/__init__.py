"""Answers in the user's terms: decisions, league tables, effects and contrasts."""
