"""Numerical integration of densities of up to three parameters, checked for convergence.

`modes` finds the peaks. `grid` puts a grid around them, evenly spaced in the coordinates of
`stretch`, where the trapezoid rule converges geometrically. `refine` widens the grid until its
tails are negligible and adds nodes until half of them give the same answer. `marginal` and `joint`
interpolate between the nodes. Everything works on batches: one problem is a batch of one.
"""

from plainbayes.maths.quadrature.integral import BatchIntegral, Integral, integrate, integrate_batch
from plainbayes.maths.quadrature.target import Axis

__all__ = ["Axis", "BatchIntegral", "Integral", "integrate", "integrate_batch"]
