"""Time a decision on visits from returning users, in Parquet: python -m benchmarks.clusters

Each side is a fresh process. The target is three times the bare DuckDB group-by, plus start-up,
which is the same decision on a file of a thousand visits.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.process import ROOT, markdown

TARGET = 3
WRITE = """
import sys, duckdb
path, visits, name = sys.argv[1], int(sys.argv[2]), sys.argv[3]
duckdb.sql(f'''
    COPY (
        SELECT {name} AS "user", CASE WHEN u % 2 = 0 THEN 'A' ELSE 'B' END AS arm,
            (hash(i, 1) % 1000 < pow(hash(u, 2) % 1000 / 1000, 4) * 500)::INT AS bought
        FROM (SELECT i, (hash(i) % {visits // 10})::BIGINT AS u FROM range({visits}) AS t(i))
    ) TO '{path}'
''')
"""
BARE = """
import sys, duckdb
duckdb.sql(f'''
    SELECT arm, count(*), sum(y), sum(n), sum(y * y), sum(y * n), sum(n * n)
    FROM (SELECT arm, sum(bought) AS y, count(*) AS n FROM '{sys.argv[1]}' GROUP BY arm, "user")
    GROUP BY arm
''').fetchall()
"""
OURS = """
import sys, plainbayes as pb
print(pb.binomial("bought", sys.argv[1], by="arm", cluster="user").fit().decide(split="equal"))
"""
NAMES = {"numbers": "u", "text": "'user-' || u"}


def seconds(code: str, *arguments: object) -> tuple[float, float]:
    """On the clock, and of CPU."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command, start, before = (
        [sys.executable, "-c", code, *map(str, arguments)],
        perf_counter(),
        used(),
    )
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start, used() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.parquet"), Path(folder, "small.parquet")
        for kind, name in NAMES.items():
            seconds(WRITE, large, options.visits, name)
            seconds(WRITE, small, 1000, name)
            jobs = (BARE, large), (BARE, small), (OURS, large), (OURS, small)
            runs = [[seconds(*job) for job in jobs] for _ in range(options.repeats)]
            for k, clock in enumerate(("clock", "CPU")):
                bare, idle, ours, start = (median(run[j][k] for run in runs) for j in range(4))
                times = (f"{x:.2f} s" for x in (bare - idle, start, ours))
                lines.append([kind, clock, *times, f"{(ours - start) / (bare - idle):.1f}"])
    header = ["Users are", "Time", "Group-by", "Start-up", "plainbayes", f"Ratio (target {TARGET})"]
    print(markdown(header, lines))


if __name__ == "__main__":
    main()
