import numpy as np
import pytest

import plainbayes as pb
from validation.clusters import visits


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            ["--cluster", "user", "--survey-weights", "w"],
            {"cluster": "user", "survey_weights": "w"},
        ),
        (["--robust"], {"cluster": True}),
    ],
)
def test_the_command_takes_the_design(run, flags, options):
    table = visits(np.random.default_rng(0), 200).assign(w=lambda x: 1 + x["user"] % 3)
    table.to_csv("visits.csv", index=False)
    found = run("fit", "visits.csv", "bought", "--family", "binomial", "--by", "arm", *flags)
    (note,) = pb.binomial("bought", table, by="arm", **options).fit().notes
    assert found.code == 0 and note in " ".join((found.out + found.err).split())
