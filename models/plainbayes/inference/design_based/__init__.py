"""Posteriors whose uncertainty comes from how units vary: cluster= and survey_weights=."""
