import numpy as np
import pytest
from monte_carlo import Z

import plainbayes as pb
from analyses import intervention


def test_the_stated_truth_is_what_the_programme_prevented():
    months, truth = intervention.simulate(1)
    seen = months.loc[months["programme"] == 1, "injuries"].sum()
    assert truth * intervention.RATIO / (1 - intervention.RATIO) == pytest.approx(
        seen, abs=Z * np.sqrt(seen)
    )


@pytest.mark.parametrize("step", ["programme", "I(year >= 2022)"])
def test_the_picture_of_a_step_in_measurements_gives_its_average_effect(step):
    months = intervention.simulate(1)[0].sample(frac=1, random_state=1)
    fit = pb.normal(f"injuries ~ {step} + date", months.assign(year=months["date"].dt.year)).fit()
    ax, effect = fit.plot("effect").axes[0], fit.average_effect(step)
    assert f"injuries is {-effect.quantile(0.5):.1f} lower on average" in ax.get_title("left")
    lines = {line.get_gid(): line.get_ydata() for line in ax.lines}
    assert lines["data"].tolist() == months.sort_values("date")["injuries"].tolist()
    gaps = lines["fit"][intervention.START :] - lines["without"]
    assert gaps == pytest.approx(effect.quantile(0.5), abs=Z * 2 * effect.sd() / fit.size**0.5)
