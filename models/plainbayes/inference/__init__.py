"""The routes from a model to its posterior: NUTS, closed forms, quadrature and grids."""
