"""Past a limit the refusal comes at once, and within one the memory stays small."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

CAPPED = """
import resource, numpy as np, pandas as pd, plainbayes as pb
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
rows = pd.DataFrame({"y": np.arange(183_000) % 3, "g": np.arange(183_000) % 30_000})
grouped = pb.poisson("y", rows, by="g")
terms = pb.poisson("y ~ (1 | g) + (1 | h)", rows.assign(h=rows.index % 7))
print(len(grouped.fit().summary()), grouped.fit()["rate[7]"].draws(10**5).shape)
for attempt in (
    lambda: pb.poisson("y ~ C(g)", rows),
    lambda: terms.fit(draws=100_000),
    lambda: grouped.fit()["rate"].draws(10**6),
    lambda: grouped.fit().draws(n=10**6),
    lambda: grouped.fit().posterior_predictive().draws(),
    lambda: pb.poisson(3).fit(chains=4, draws=10**8),
    lambda: pb.poisson(3).fit()["rate"].draws(10**12),
    lambda: pb.normal([1.0, 2.0, 4.0]).fit("grid", points=10**5),
):
    try:
        attempt()
    except pb.LimitError as error:
        print(error)
"""


def test_limits_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    within, *refusals = done.stdout.splitlines()
    assert (done.returncode, within) == (0, "30000 (100000,)"), done.stderr
    assert len(refusals) == 8
    assert all("limit" in refusal for refusal in refusals)
    assert "400,000 draws of 30,010 variables" in refusals[1]
