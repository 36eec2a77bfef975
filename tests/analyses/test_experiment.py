import plainbayes as pb
from analyses import experiment


def test_the_simulated_visits_need_the_cluster():
    """The whole analysis compiles two models, so only its exact fits are run."""
    visits, truth = experiment.simulate(1)
    plain, clustered = (
        pb.binomial("bought", visits, by="arm", cluster=cluster).fit().decide().iloc[1]
        for cluster in (None, "user")
    )
    assert clustered["lift_lower"] < truth["conversion"] < clustered["lift_upper"]
    widths = [row["lift_upper"] - row["lift_lower"] for row in (plain, clustered)]
    assert widths[1] > 1.5 * widths[0]
