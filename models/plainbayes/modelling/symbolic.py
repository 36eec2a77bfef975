"""A family's argument as a PyTensor variable, with the logarithms that keep its digits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from plainbayes.maths.arrays import Tensor
from plainbayes.maths.special import LOG_TWO_PI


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

        return cls._of_logs(pt.exp(log), log, pt.log1mexp(log))

    @classmethod
    def of_logit(cls, logit: Tensor) -> "Symbol":
        import pytensor.tensor as pt

        return cls(pt.sigmoid(logit), -pt.softplus(-logit), -pt.softplus(logit), logit)._marked()

    @classmethod
    def of_probit(cls, z: Tensor) -> "Symbol":
        """Past 30 the smaller tail comes from its asymptotic series, as erfc soon underflows."""
        import pytensor.tensor as pt

        distance = pt.switch(z > 0, z, -z)  # abs would have no slope at 0
        is_near = distance < 30
        near, far = pt.switch(is_near, distance, 30.0), pt.switch(is_near, 30.0, distance)
        tail, u = pt.erfc(near * 0.5**0.5) / 2, 1 / pt.sqr(far)
        series = 1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))
        small = pt.log(pt.switch(is_near, tail, series / far))
        small -= pt.switch(is_near, 0.0, (pt.sqr(far) + LOG_TWO_PI) / 2)
        large = pt.log1p(-tail)
        log, log_complement = pt.switch(z > 0, large, small), pt.switch(z > 0, small, large)
        return cls._of_logs(pt.exp(log), log, log_complement)

    @classmethod
    def of_cloglog(cls, eta: Tensor) -> "Symbol":
        """Below −40, x is the hazard to the last digit. Past 600, the hazard would overflow."""
        import pytensor.tensor as pt

        hazard = pt.exp(pt.minimum(eta, 600.0))
        log = pt.switch(eta < -40, eta, pt.log1mexp(-pt.clip(hazard, 1e-18, 700.0)))
        return cls._of_logs(pt.exp(log), log, -hazard)

    @classmethod
    def _of_logs(cls, x: Tensor, log: Tensor, log_complement: Tensor) -> "Symbol":
        return cls(x, log, log_complement, log - log_complement)._marked()

    def _marked(self) -> "Symbol":
        self.x.tag.logs = self.log, self.log_complement
        return self

    @staticmethod
    def logs_of(x: Tensor) -> tuple[Tensor, Tensor] | None:
        """log x and log(1 − x), if x is the very variable that a link made."""
        return getattr(x.tag, "logs", None)

    def log_tail(self, upper: bool) -> Tensor:
        """Where x is the probability of being at most some value."""
        return self.log_complement if upper else self.log

    def take(self, index: Tensor) -> "Symbol":
        return Symbol(*(form[index] for form in self))


def taken(symbols: Sequence[Symbol], index: Tensor) -> list[Symbol]:
    """For some rows. A single number serves them all."""
    return [symbol.take(index) if symbol.x.ndim else symbol for symbol in symbols]


def log_between(lower: tuple[Tensor, Tensor], upper: tuple[Tensor, Tensor]) -> Tensor:
    """log P(a < X ≤ b), from log P(X ≤ x) and log P(X > x) at each end, by the smaller tails."""
    import pytensor.tensor as pt

    is_low = upper[0] < lower[1]
    whole, part = pt.switch(is_low, upper[0], lower[1]), pt.switch(is_low, lower[0], upper[1])
    return whole + pt.log1mexp(pt.maximum(part - whole, -700.0))


def log_beta_tail(a: Tensor, b: Tensor, x: Tensor, complement: Tensor, upper: bool) -> Tensor:
    """Of Beta(a, b) above x, or below it."""
    import pytensor.tensor as pt

    return pt.log(pt.betainc(b, a, complement) if upper else pt.betainc(a, b, x))


def within[T](inputs: Mapping[str, T], owner: str) -> dict[str, T]:
    """The inputs that are named `owner.name`, by their own names."""
    start = f"{owner}."
    return {name.removeprefix(start): x for name, x in inputs.items() if name.startswith(start)}


def owned[T](owner: str, inputs: Mapping[str, T]) -> dict[str, T]:
    return {f"{owner}.{name}": value for name, value in inputs.items()}
