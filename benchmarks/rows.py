"""The rows of the speed table: the work, the peers and the target of each."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Row:
    """`job` names a function in ours.py and a job of the peers, and `table` one in tables.py.

    The ratio is above 1 where plainbayes is ahead of the fastest of `peers`. Those in `aside` are
    shown, but are not the measure. With no peers, `target` is the most seconds allowed.
    """

    name: str
    work: str
    job: str
    table: str
    size: int
    quick_size: int
    measure: Literal["time", "ess"]
    target: float
    peers: tuple[str, ...]
    aside: tuple[str, ...] = ()
    method: str = "nuts"
    cold_target: float | None = None
    most_mebibytes: float | None = None

    @property
    def bambi(self) -> tuple[str, ...]:
        return tuple(peer for peer in self.peers if peer.startswith("bambi"))

    def with_empty_caches(self) -> "Row":
        """A first fit must not take longer than Bambi's first."""
        if not self.bambi:
            return self
        name = f"{FIRST_FITS}.{self.name}"
        return replace(self, name=name, measure="time", cold_target=1, peers=self.bambi)


FIRST_FITS = "31"  # every row that has a Bambi peer, with empty caches

PYMC = ("pymc", "pymc-nutpie")
AIRLINE = (*PYMC, "nutpie-with-data")
BAMBI = ("bambi-nutpie", "bambi-pymc")
LOW_RANK = ("bambi-nutpie-low-rank", *BAMBI)
LINEAR = "plainbayes-linear"  # the same job with a straight line in place of its curve
WIDER = ("bambi-nutpie-low-rank", "brms")
MIXED = ("lme4", "glmmTMB")
POINT_ESTIMATES = ("glm", *MIXED)
R_PACKAGES = {
    "glm": ("jsonlite",),
    "lme4": ("lme4", "jsonlite"),
    "glmmTMB": ("glmmTMB", "jsonlite"),
    "brms": ("brms", "cmdstanr", "jsonlite"),
    "rstanarm": ("rstanarm",),
}

# fmt: off
ROWS = (
    Row("1", "Four airline models with forecasts", "airline", "airline", 10, 10,
        "time", 2.5, AIRLINE, aside=("rstanarm",), cold_target=2),
    Row("2", "The same by the default method", "airline", "airline", 10, 10,
        "time", 8, AIRLINE, method="auto"),
    Row("3", "One more fit in the same process", "refit", "counts", 20, 20,
        "time", 5, PYMC, aside=("nutpie-with-data",)),
    Row("4", "Normal regression, 8 predictors", "normal", "measurements", 50_000, 1000,
        "ess", 7, LOW_RANK),
    Row("4m", "Normal regression, 8 predictors", "normal", "measurements", 1_000_000, 2000,
        "ess", 50, LOW_RANK[:2]),
    Row("5", "Poisson regression with exposure", "poisson", "events", 50_000, 1000,
        "ess", 5, LOW_RANK),
    Row("6", "Car claims, four categories", "claims", "claims", 67_856, 3000,
        "ess", 20, LOW_RANK),
    Row("7", "Binomial (1 | g)", "intercepts", "groups", 2000, 200,
        "ess", 6, ("bambi-nutpie-centred", *BAMBI)),
    Row("8", "sleepstudy, (Days | Subject)", "slopes", "sleepstudy", 180, 180,
        "ess", 2, ("pymc-nutpie", "bambi-nutpie-centred", *BAMBI)),
    Row("9", "The groups of row 7, pool=True", "pooled", "groups", 2000, 200,
        "ess", 4, PYMC[::-1]),
    Row("10", "by=, ten rows a group, exact", "many_groups", "visits", 1_000_000, 20_000,
        "time", 1 / 1.5, ("pandas",), method="exact"),
    Row("11", "Three arms from Parquet, exact", "arms", "arms", 100_000_000, 3_000_000,
        "time", 1 / 2, ("duckdb",), method="exact", most_mebibytes=1024),
    Row("12", "Logistic regression, 2 predictors, exact", "small_logistic", "choices", 5000, 500,
        "time", 2, LOW_RANK[::-1], method="auto"),
    Row("13", "Logistic regression, 8 predictors", "logistic", "choices", 50_000, 1000,
        "ess", 2, LOW_RANK),
    Row("14", "Normal, x + (1 | g), 100 rows a group", "mixed", "repeated", 20_000, 1000,
        "ess", 2, ("bambi-nutpie-centred", *BAMBI)),
    Row("15", "Poisson, x and a category of 100 levels", "levels", "repeated", 10_000, 5000,
        "ess", 2, LOW_RANK),
    Row("16", "Logistic regression, 5 predictors", "long_logistic", "five_predictors",
        1_000_000, 1000, "time", 1.5, ("glm",), method="auto"),
    Row("17", "Binomial (1 | g)", "many_intercepts", "groups", 50_000, 200,
        "time", 1, MIXED[::-1], method="auto", most_mebibytes=1024),
    Row("18", "Normal, three crossed groupings", "lecturers", "InstEval", 73_421, 3000,
        "time", 0.7, MIXED, method="auto"),
    Row("19", "Normal, two nested groupings", "schools", "Chem97", 31_022, 3000,
        "time", 0.5, MIXED, method="auto"),
    Row("20", "Poisson, three nested groupings", "ticks", "grouseticks", 403, 403,
        "time", 0.25, MIXED[::-1], method="auto"),
    Row("21", "Logistic, x and two crossed groupings", "crossed", "crossed", 200_000, 4000,
        "time", 1, MIXED[::-1], method="auto"),
    Row("22", "Ordinal, 7 coefficients", "ordinal", "outcomes", 5000, 500, "ess", 10, WIDER),
    Row("23", "Categorical, 4 categories, 5 predictors", "categorical", "outcomes", 5000, 500,
        "ess", 10, WIDER),
    Row("24", "Zero-inflated negative binomial, two formulas", "inflated", "outcomes", 5000, 500,
        "ess", 10, WIDER),
    Row("25", "Weibull with censoring", "weibull", "outcomes", 10_000, 500, "ess", 10, WIDER),
    Row("26", "Gamma, x + (1 | g)", "gamma", "repeated", 20_000, 1000,
        "ess", 10, ("bambi-nutpie-centred", "brms")),
    Row("27", "Poisson with two smooths", "smooths", "curves", 20_000, 1000, "ess", 10, ("brms",)),
    Row("28", "Poisson with a walk and a season", "walk", "months", 500, 100, "ess", 10, ("brms",)),
    Row("29b", "Car claims, bs(veh_value, df=4), five categories", "claims_spline", "claims",
        67_856, 3000, "time", 1 / 3, (LINEAR,)),
    Row("29s", "Car claims, s(veh_value), five categories", "claims_smooth", "claims",
        67_856, 3000, "time", 1 / 3, (LINEAR,)),
    Row("30", "Predict and summarise outcomes of a logistic fit", "forecast", "five_predictors",
        1_000_000, 6000, "time", 5, (), most_mebibytes=1024),
    Row("30e", "The same for expected values", "forecast_expected", "five_predictors",
        1_000_000, 6000, "time", 5, (), most_mebibytes=1024),
)
# fmt: on

REAL_TABLES = ("airline", "sleepstudy", "InstEval", "Chem97", "grouseticks")
PREDICTORS = " + ".join(f"x{k}" for k in range(8))
FIVE = " + ".join(f"x{k}" for k in range(5))
CATEGORIES = "C(agecat) + area + C(veh_age) + gender"
AIRLINE_MODELS = {
    "a": ("accidents", None),
    "b": ("accidents", "miles"),
    "c": ("deaths", None),
    "d": ("deaths", "miles"),
}
MILES_IN_1986 = 8e11
