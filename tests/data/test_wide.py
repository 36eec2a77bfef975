import numpy as np
import pandas as pd
import pytest

import plainbayes as pb


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [500, 10_001])
@pytest.mark.parametrize("build", [pb.normal, pb.poisson])
def test_120_predictors_are_quiet(build, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 120))).add_prefix("x")
    model = build(f"y ~ {' + '.join(table)}", table.assign(y=rng.poisson(3, rows)))
    assert "x119" in model.priors
