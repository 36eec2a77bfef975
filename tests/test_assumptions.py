"""What plainbayes relies on in other libraries beyond their documented interfaces.

pyproject.toml bounds the version of each. When one of these fails on an upgrade, it names what
changed.
"""

import inspect

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import plainbayes as pb
from plainbayes.inference.nuts import sampler
from plainbayes.inference.nuts.compiled import _DENSITY_SIGNATURE
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.whitening import whiten


def test_nutpies_callbacks_take_the_arguments_that_ours_do():
    def arguments(source):
        return " ".join(inspect.getsource(source).split()).replace("numba.types.", "")

    doubles = "CPointer(double), "
    module = nutpie.compile_pymc
    assert f"int64( uint64, {doubles * 3}voidptr, )" in arguments(module._make_c_logp_func)
    assert f"int64( uint64, uint64, {doubles * 2}voidptr, )" in arguments(
        module._make_c_expand_func
    )
    assert _DENSITY_SIGNATURE.return_type == numba.int64


def test_nutpies_raw_trace_holds_the_warm_up_first():
    program = whiten(Coordinates(pb.poisson(3).structure)).program()
    running = sampler.start(program, 1, {"num_tune": 30, "num_draws": 20, "num_chains": 2}, None)
    running.wait(None)
    positions, statistics = running.take_results().get_arrow_trace()
    assert [batch.num_rows for batch in positions] == [50, 50]
    assert statistics[0].column("tuning").to_numpy().tolist() == [True] * 30 + [False] * 20
    assert set(sampler.NUTPIE_NAMES.values()) <= set(statistics[0].column_names)


def test_pytensor_hands_over_a_numba_function_that_returns_a_tuple():
    x = pytensor.scalar.float64("x")
    function = pytensor.function([x], [pt.scalar_from_tensor(2 * pt.as_tensor(x))], mode="NUMBA")
    assert numba.extending.is_jitted(function.vm.jit_fn)
    assert function.vm.jit_fn(3.0) == (6.0,)


def test_nutpies_integrator_for_a_normal_and_its_longest_step():
    settings = nutpie._lib.PyNutsSettings.Diag(1)
    settings.update(sampler.ROTATING)
    found = settings.as_dict()["settings"]
    assert found["trajectory_kind"] == "ExactNormal"
    steps = found["adapt_options"]["step_size_settings"]["adapt_options"]["dual_average"]
    assert steps["max_step_size"] == sampler.ROTATING["max_step_size"]


def test_pymc_keeps_float64_data_whole():
    with pm.Model():
        assert pm.Data("count", np.array([5e9 + 1])).get_value()[0] == 5e9 + 1


def test_arvizs_array_functions_take_chains_and_draws_last_and_do_not_round():
    series = np.random.default_rng(1).normal(size=(3, 4, 500))
    size = array_stats.ess(series, method="mean")
    assert size.shape == (3,)
    assert size[0] == array_stats.ess(series[0], method="mean") != round(size[0])
