"""Time every public feature at a usual size and at ten times that, each in a fresh process."""

import argparse
import secrets
import sys
import tempfile
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

from benchmarks.catalogue import EXACT, FEATURES, MODELS, Feature, Model
from benchmarks.process import Usage, markdown, timed, write_table

WAYS = ("python", "command")
PROGRAM = """
import sys, time, plainbayes as pb
data, out = sys.argv[1:]
build = lambda: {model}
{before}
start, used = time.perf_counter(), time.process_time()
{work}
with open(out + ".seconds", "w") as file:
    print(time.perf_counter() - start, time.process_time() - used, file=file)
"""
QUICK_SIZE = 100


def measure(feature: Feature, model: Model, way: str, data: Path, cap: float) -> Usage:
    """The peak memory is the whole process's, so in Python it includes the fit's."""
    out, cache = data.parent / "out", data.parent / "cache"

    def python(work: str | None) -> Usage:
        program = PROGRAM.format(model=model.python, before=feature.before, work=work)
        return timed([sys.executable, "-c", program, data, out], cache, cap)

    if way == "python":
        usage = python(feature.python)
        if usage.error or usage.capped:
            return usage
        seconds, used = map(float, out.with_suffix(".seconds").read_text().split())
        return replace(usage, seconds=seconds, processor_seconds=used)
    words = str(feature.command).split()
    files = {name: f"{out}-{name}.nc" for name in ("FIT", "OTHER") if name in words}
    kept = [column for flag, column in pairwise(words) if flag in ("--future", "--leave-out")]
    saving = [f"{name.lower()}.save({path!r}, keep={kept or None})" for name, path in files.items()]
    if saving and ((prepared := python("\n".join(saving))).error or prepared.capped):
        return prepared
    meanings = {"DATA": [str(data)], "MODEL": [str(data), *model.arguments]}
    meanings |= {name: [path] for name, path in files.items()}
    command = [x for word in words for x in meanings.get(word, [word.replace("OUT", str(out))])]
    return timed([sys.executable, "-m", "plainbayes", *command], cache, cap)


def _figures(small: Usage, large: Usage, processor: bool) -> list[str]:
    if small.error or large.error:
        return ["failed", *[""] * 5]
    first, second = (x.processor_seconds if processor else x.seconds for x in (small, large))
    bound = "> " * large.capped
    times = [f"{'> ' * small.capped}{first:.2f}", f"{bound}{second:.2f}"]
    memory = [f"{usage.mebibytes:,.0f}" for usage in (small, large)]
    growth = "" if small.capped else f"{bound}{second / first:.1f}×"
    return [*times, growth, *memory, f"{large.mebibytes / small.mebibytes:.1f}×"]


def chosen(names: list[str], models: list[str], ways: list[str]) -> list[tuple[Feature, str, str]]:
    """Each feature of those names, with each of its models and ways that is wanted."""
    wanted = {*models, *(EXACT if "exact" in models else ())}
    return [
        (feature, model, way)
        for feature in FEATURES
        for model, way in product(feature.models.split(), ways)
        if feature.name.split()[0] in names and model in wanted and getattr(feature, way)
    ]


def main() -> int:
    names = sorted({feature.name.split()[0] for feature in FEATURES})
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    add = parser.add_argument
    add("--features", nargs="+", choices=names, default=names)
    add("--models", nargs="+", choices=[*MODELS, "exact"], default=[*MODELS], help="exact: no NUTS")
    add("--ways", nargs="+", choices=WAYS, default=WAYS)
    add("--processor", action="store_true", help="count processor seconds, for a busy machine")
    add("--seed", type=int, default=secrets.randbits(30), help="a new one by default")
    add("--quick", action="store_true", help="only see that features run: one small size")
    add("--cap", type=float, default=600, help="seconds after which a process is ended")
    options = parser.parse_args()
    if not (jobs := chosen(options.features, options.models, options.ways)):
        parser.error("none of those features is timed on those models, in those ways.")
    header = ["Feature", "Way", "Model", "Rows", "s", "s at 10×", "Ratio", "MiB", "MiB at 10×"]
    clock = "Processor seconds" if options.processor else "Seconds on the clock"
    print(f"Seed {options.seed}. {clock}.\n\n{markdown([*header, 'Ratio'], [])}")
    failed, compiled = False, set()
    with tempfile.TemporaryDirectory(prefix="plainbayes-benchmark-") as folder:
        for feature, name, way in jobs:
            model = MODELS[name]
            size = min(model.size, QUICK_SIZE) if options.quick else model.size
            sizes = [size] if options.quick else [size, 10 * size]
            refits = feature.name.startswith(("compare", "update"))
            if name not in EXACT and not options.quick and (refits or name not in compiled):
                sizes *= 2  # the first two runs only compile, which each size may need
                compiled.add(name)
            tables = [write_table(model.table, rows, options.seed, Path(folder)) for rows in sizes]
            usages = [measure(feature, model, way, data, options.cap) for data in tables][-2:]
            figures = _figures(usages[0], usages[-1], options.processor)
            if options.quick:
                figures = [figures[0], "", "", figures[3], "", ""]
            print(markdown([feature.name, way, name, f"{size:,}", *figures], []).splitlines()[0])
            for usage in usages:
                if usage.error:
                    print(usage.error, file=sys.stderr)
                failed |= bool(usage.error) or usage.capped
            sys.stdout.flush()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
