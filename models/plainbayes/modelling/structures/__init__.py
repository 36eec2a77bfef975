"""How parameters reach rows: directly or by group, through a population, or through predictors."""
