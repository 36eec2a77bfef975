"""Time every public feature at a usual size and at ten times that, each in a fresh process."""

import argparse
import secrets
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.process import Usage, markdown, timed, write_table

# For each model: its table, its usual size, its builder, and the same on the command line.
MODELS = {
    "rate": ("events", 10_000, "poisson('y', data, exposure='exposure')", "y --exposure exposure"),
    "regression": (
        "events",
        2000,
        "poisson('y~x0+x1', data, exposure='exposure')",
        "y~x0+x1 --exposure exposure",
    ),
    "arms": ("groups", 5, "binomial('y', data, trials='n', by='g')", "y --trials n --by g"),
    "pooled": (
        "groups",
        200,
        "binomial('y', data, trials='n', by='g', pool=True)",
        "y --trials n --by g --pool",
    ),
}
PROGRAM = """
import sys, time, plainbayes as pb
data, out = sys.argv[1:]
fit = pb.{model}.fit(seed=1)
{before}
start = time.perf_counter()
{work}
with open(out + ".seconds", "w") as file:
    print(time.perf_counter() - start, file=file)
"""
OTHER = "other = pb.poisson('y', data, exposure='exposure', priors='flat').fit(seed=1)"


@dataclass(frozen=True)
class Feature:
    """`work` is Python, timed after a fit and `before`; or a whole command, if it starts with $."""

    name: str
    model: str
    work: str
    before: str = ""


def _plot(kind: str, model: str) -> Feature:
    return Feature(f"plot {kind}", model, f"fit.plot({kind!r}).savefig(out + '.png')")


FEATURES = (
    *(Feature("fit", x, "fit.model.fit(seed=2).summary()") for x in ("regression", "pooled")),
    *(Feature("predict", x, "fit.predict(data).summary()") for x in ("rate", "regression")),
    *(Feature("check", x, "fit.check()") for x in ("rate", "regression", "pooled")),
    Feature("compare", "regression", "pb.compare(fit, other)", OTHER),
    Feature("decide", "arms", "fit.decide()"),
    Feature("league", "pooled", "fit.league()"),
    Feature("effects", "regression", "fit.effects()"),
    Feature("idata", "regression", "fit.idata"),
    *(_plot(kind, "rate") for kind in ("posterior", "update", "rootogram")),
    _plot("fit", "regression"),
    Feature(
        "plot trace",
        "rate",
        "fit.plot('trace').savefig(out + '.png')",
        "fit = fit.model.fit('nuts', seed=1)",
    ),
    *(_plot(kind, "pooled") for kind in ("forest", "shrinkage", "funnel")),
    Feature("save", "regression", "fit.save(out + '.nc')"),
    Feature("load", "regression", "pb.load(out + '.nc').summary()", "fit.save(out + '.nc')"),
    *(Feature("report", x, "fit.report(out + '.html')") for x in ("regression", "pooled")),
    *(Feature("fit", x, "$ fit MODEL --json") for x in ("rate", "regression")),
    Feature("check", "rate", "$ fit MODEL --check"),
    Feature("decide", "arms", "$ fit MODEL --json --baseline g000000"),
    Feature("league", "pooled", "$ fit MODEL --json --top 3"),
    Feature("plot posterior", "rate", "$ fit MODEL --json --plot OUT.png"),
    Feature("save", "rate", "$ fit MODEL --json --save OUT.nc"),
    Feature("report", "rate", "$ fit MODEL --report OUT.html"),
    Feature("predict", "rate", "$ predict OUT.nc DATA --json", "fit.save(out + '.nc')"),
    Feature(
        "compare",
        "regression",
        "$ compare OUT.nc OUT-other.nc",
        f"{OTHER}; fit.save(out + '.nc'); other.save(out + '-other.nc')",
    ),
)


def measure(feature: Feature, data: Path, cap: float) -> Usage:
    """The peak memory is the whole process's, so in Python it includes the fit's."""
    table, _, model, arguments = MODELS[feature.model]
    out, cache = data.parent / "out", data.parent / "cache"

    def python(work: str) -> Usage:
        program = PROGRAM.format(model=model, before=feature.before, work=work)
        return timed([sys.executable, "-c", program, data, out], cache, cap)

    if not feature.work.startswith("$"):
        usage = python(feature.work)
        if usage.error or usage.capped:
            return usage
        return Usage(float(out.with_suffix(".seconds").read_text()), usage.mebibytes, False, None)
    if feature.before and ((prepared := python("")).error or prepared.capped):
        return prepared
    family = "poisson" if table == "events" else "binomial"
    words = feature.work.replace("MODEL", f"DATA {arguments} --family {family} --seed 1").split()
    command = [{"DATA": data}.get(word, word.replace("OUT", str(out))) for word in words[1:]]
    return timed([sys.executable, "-m", "plainbayes", *command], cache, cap)


def _figures(small: Usage, large: Usage) -> list[str]:
    if small.error or large.error:
        return ["failed", *[""] * 5]
    bound = "> " * large.capped
    times = [f"{'> ' * small.capped}{small.seconds:.2f}", f"{bound}{large.seconds:.2f}"]
    memory = [f"{usage.mebibytes:,.0f}" for usage in (small, large)]
    growth = "" if small.capped else f"{bound}{large.seconds / small.seconds:.1f}×"
    return [*times, growth, *memory, f"{large.mebibytes / small.mebibytes:.1f}×"]


def main() -> int:
    names = sorted({feature.name.split()[0] for feature in FEATURES})
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    add = parser.add_argument
    add("--features", nargs="+", choices=names, default=names)
    add("--seed", type=int, default=secrets.randbits(30), help="a new one by default")
    add("--quick", action="store_true", help="only see that features run: one small size")
    add("--cap", type=float, default=600, help="seconds after which a process is ended")
    options = parser.parse_args()
    lines, failed = [], False
    with tempfile.TemporaryDirectory(prefix="plainbayes-benchmark-") as name:
        for feature in (one for one in FEATURES if one.name.split()[0] in options.features):
            table, size = MODELS[feature.model][:2]
            size = min(size, 50) if options.quick else size
            # The first run only fills the caches.
            sizes = [size] if options.quick else [size, size, 10 * size]
            tables = [write_table(table, rows, options.seed, Path(name)) for rows in sizes]
            usages = [measure(feature, data, options.cap) for data in tables][-2:]
            way = "command" if feature.work.startswith("$") else "Python"
            figures = [""] * 6 if options.quick else _figures(*usages)
            lines.append([feature.name, way, feature.model, f"{size:,}", *figures])
            print(feature.name, way, feature.model, *usages, file=sys.stderr)
            failed |= any(usage.error or usage.capped for usage in usages)
    header = ["Feature", "Way", "Model", "Rows", "s", "s at 10×", "Ratio"]
    print(f"Seed {options.seed}.\n\n{markdown([*header, 'MiB', 'MiB at 10×', 'Ratio'], lines)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
