"""A family's argument as a PyTensor variable, with the logarithms that keep its digits."""

from typing import NamedTuple

from plainbayes.maths.arrays import Tensor


class Symbol(NamedTuple):
    """x with log x, log(1 − x) and logit x, which stay precise where x rounds to 0 or 1.

    PyTensor compiles only those that a density uses.
    """

    x: Tensor
    log: Tensor
    log_complement: Tensor
    logit: Tensor

    @classmethod
    def of(cls, x: Tensor) -> "Symbol":
        import pytensor.tensor as pt

        return cls(x, pt.log(x), pt.log1p(-x), pt.log(x) - pt.log1p(-x))

    @classmethod
    def of_log(cls, log: Tensor) -> "Symbol":
        import pytensor.tensor as pt

        return cls(pt.exp(log), log, pt.log1mexp(log), log - pt.log1mexp(log))

    @classmethod
    def of_logit(cls, logit: Tensor) -> "Symbol":
        import pytensor.tensor as pt

        return cls(pt.sigmoid(logit), -pt.softplus(-logit), -pt.softplus(logit), logit)

    def take(self, index: Tensor) -> "Symbol":
        return Symbol(*(form[index] for form in self))
