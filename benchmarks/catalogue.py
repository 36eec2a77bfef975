"""The features that features.py times, and the models that it times them on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Model:
    """`table` names one in tables.py, and `size` is its usual number of rows."""

    table: str
    size: int
    family: str
    formula: str
    options: dict[str, object] = field(default_factory=dict)

    @property
    def python(self) -> str:
        return f"pb.{self.family}({self.formula!r}, data, **{self.options!r})"

    @property
    def arguments(self) -> list[str]:
        """The same on the command line."""
        words = [self.formula, "--family", self.family, "--seed", "1"]
        for name, value in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            if isinstance(value, dict):
                words += [f"--formula={argument}={terms}" for argument, terms in value.items()]
            else:
                words.append(flag if value is True else f"{flag}={value}")
        return words


def _on_records(family: str, formula: str, **options: object) -> Model:
    return Model("records", 2000, family, formula, options)


EXACT = {
    "rate": Model("events", 10_000, "poisson", "y", {"exposure": "exposure"}),
    "regression": Model("events", 2000, "poisson", "y ~ x0 + x1", {"exposure": "exposure"}),
    "arms": Model("groups", 5, "binomial", "y", {"trials": "n", "by": "g"}),
    "pooled": Model("groups", 200, "binomial", "y", {"trials": "n", "by": "g", "pool": True}),
    "trend": _on_records("poisson", "events ~ year"),
    "trial": _on_records("binomial", "bought ~ arm + x0"),
    "probit": _on_records("binomial", "bought ~ x0", link="probit"),
    "lognormal": _on_records("lognormal", "amount ~ x0"),
    "amounts": _on_records("gamma", "amount", by="arm"),
    "lifetimes": _on_records("weibull", "time", event="event"),
    "votes": _on_records("categorical", "choice", by="arm"),
    "zeros": _on_records("poisson", "count", zeros="inflated"),
    "censored": _on_records("normal", "level", censored="side"),
    "weights": _on_records("poisson", "events ~ x0", weights="w"),
    "survey": _on_records("binomial", "bought", by="arm", survey_weights="w"),
    "cluster": Model("records", 50_000, "binomial", "bought", {"by": "arm", "cluster": "user"}),
}
_THREE = "x0 + x1 + arm"
SAMPLED = {
    "gamma": _on_records("gamma", f"amount ~ {_THREE}"),
    "beta": _on_records("beta", f"share ~ {_THREE}"),
    "weibull": _on_records("weibull", f"time ~ {_THREE}", event="event"),
    "survival": _on_records("survival", f"time ~ {_THREE}", event="event"),
    "ordinal": _on_records("ordinal", f"rating ~ {_THREE}"),
    "categorical": _on_records("categorical", f"choice ~ {_THREE}"),
    "inflated": _on_records(
        "negative_binomial", f"count ~ {_THREE}", zeros="inflated", formulas={"zero": "x5"}
    ),
    "hurdle": _on_records("poisson", f"count ~ {_THREE}", zeros="hurdle"),
    "tobit": _on_records("normal", f"level ~ {_THREE}", censored="side"),
    "sigma": _on_records("normal", f"level ~ {_THREE}", formulas={"sigma": "arm"}),
    "multilevel": _on_records("poisson", "events ~ x0 + (1 | site)"),
    "smooth": Model("curves", 2000, "poisson", "y ~ s(x0) + s(x1)"),
    "surface": Model("curves", 2000, "poisson", "y ~ s(x0, x1)"),
    "walk": Model("months", 200, "poisson", "y ~ z + walk(month) + season(month, period=12)"),
    "ar": Model("months", 200, "poisson", "y ~ z + ar(month) + season(month, period=12)"),
}
MODELS = EXACT | SAMPLED


@dataclass(frozen=True)
class Feature:
    """`python` is timed after `before`. `command` is timed whole, with `before`'s fits saved.

    A command may name the MODEL with its file, the DATA, the saved FIT and OTHER, and an OUT stem.
    """

    name: str
    models: str
    python: str | None
    command: str | None = None
    before: str = "fit = build().fit(seed=1)"


def _plot(kind: str, models: str) -> Feature:
    drawn = f"fit.plot({kind!r}).savefig(out + '.png')"
    return Feature(
        f"plot {kind}", models, drawn, f"fit MODEL --json --plot OUT.png --plot-kind {kind}"
    )


def _compare(name: str, models: str, outcome: str, option: str = "", column: str = "") -> Feature:
    """Against a constant rate."""
    before = f"{Feature.before}; other = pb.poisson({outcome}).fit(seed=1)"
    python = f"pb.compare(fit, other{f', {option}={column!r}' if option else ''})"
    flag = f" --{option.replace('_', '-')} {column}" if option else ""
    return Feature(name, models, python, f"compare FIT OTHER{flag}", before)


_WIDER = "lognormal lifetimes zeros censored weibull survival ordinal categorical inflated smooth"
# fmt: off
FEATURES = (
    Feature("fit", " ".join(MODELS), "build().fit(seed=1).summary()", "fit MODEL --json", ""),
    Feature("predict", f"rate regression {_WIDER} walk", "fit.predict(data).summary()",
            "predict FIT DATA --json"),
    Feature("predict median", "regression lognormal survival",
            "fit.predict(data, 'median').summary()", "predict FIT DATA --json --kind median"),
    Feature("predict survival", "lifetimes survival",
            "fit.predict(data, 'survival', at=365).summary()",
            "predict FIT DATA --json --kind survival --at 365"),
    Feature("check", f"rate regression pooled weights votes {_WIDER} walk", "fit.check()",
            "fit MODEL --check"),
    Feature("average", "trial lognormal ordinal multilevel smooth", "fit.average().summary()",
            "predict FIT --json --average"),
    Feature("average_effect", "trial lognormal ordinal multilevel smooth",
            "fit.average_effect('x0').summary()", "predict FIT --json --effect x0"),
    _compare("compare", "regression", "'y', data, exposure='exposure'"),
    _compare("compare future", "trend", "'events', data", "future", "year"),
    _compare("compare future", "walk", "'y', data", "future", "month"),
    _compare("compare leave_out", "trend multilevel", "'events', data", "leave_out", "site"),
    Feature("decide", "arms cluster survey amounts", "fit.decide()",
            "fit MODEL --json --best highest"),
    Feature("decide", "trial survival", "fit.decide('arm')", "fit MODEL --json --group arm"),
    Feature("league", "pooled multilevel", "fit.league()", "fit MODEL --json --top 3"),
    Feature("outliers", "pooled multilevel", "fit.outliers()"),
    Feature("effects", "regression smooth", "fit.effects()"),
    Feature("imputed", "censored tobit", "fit.imputed().summary()"),
    Feature("r2", "regression lognormal multilevel", "fit.r2().summary()",
            "predict FIT --json --r2"),
    Feature("update", "rate regression multilevel", "fit.update(data).summary()",
            "update FIT DATA --json"),
    Feature("sample_size", "arms", "pb.sample_size('binomial', baseline=0.05, lift=0.1)",
            "sample-size --baseline 5% --lift 10%", ""),
    Feature("idata", "regression", "fit.idata"),
    *(_plot(kind, "rate") for kind in ("posterior", "update", "rootogram")),
    *(_plot(kind, "pooled") for kind in ("forest", "shrinkage", "funnel")),
    _plot("fit", "regression walk"),
    _plot("effect", "trial smooth"),
    _plot("pairs", "regression"),
    _plot("shares", "votes ordinal"),
    _plot("survival", "lifetimes survival"),
    _plot("trace", "gamma"),
    Feature("save", "regression", "fit.save(out + '.nc')", "fit MODEL --json --save OUT.nc"),
    Feature("load", "regression", "pb.load(out + '.nc').summary()", None,
            f"{Feature.before}; fit.save(out + '.nc')"),
    Feature("report", "rate regression pooled trial lifetimes survival ordinal smooth walk",
            "fit.report(out + '.html')", "fit MODEL --report OUT.html"),
)
# fmt: on
