import os
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.maths.threads import in_parallel


def test_numpys_error_state_goes_to_the_threads():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        in_parallel(np.log, [1.0, 0.0])


def test_warning_filters_are_as_they_were_afterwards():
    before = list(warnings.filters)
    in_parallel(warnings.simplefilter, ["ignore", "ignore"])
    assert warnings.filters == before


def test_shared_work_is_not_shared_again():
    def threads(_):
        return {threading.get_ident(), *in_parallel(lambda _: threading.get_ident(), range(8))}

    assert [len(used) for used in in_parallel(threads, range(3))] == [1, 1, 1]


def test_answers_do_not_depend_on_the_number_of_cores(monkeypatch):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=1200), "y": rng.poisson(3, 1200)})

    def answers(cores):
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        fit = pb.poisson("y ~ x", table).fit(seed=1)
        return fit.summary(), fit.predict(table).summary(), pb.compare(fit)

    for one, several in zip(answers(1), answers(4), strict=True):
        pd.testing.assert_frame_equal(one, several, check_exact=True)
