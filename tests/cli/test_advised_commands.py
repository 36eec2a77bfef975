"""An advised command asks the question that the user asked."""

import shlex

import numpy as np
import pandas as pd


def advised(found):
    return shlex.split(found.out.splitlines()[-1].partition("plainbayes ")[2])


def test_the_decision_is_kept(run):
    rng, user = np.random.default_rng(0), np.arange(2000) // 10
    won = 1 * (rng.random(2000) < rng.beta(1, 3, 200)[user])
    pd.DataFrame({"won": won, "arm": user % 2, "user": user}).to_csv("visits.csv", index=False)
    words = "visits.csv won --family binomial --by arm --best=highest --split equal"
    command = advised(run("fit", *words.split()))
    assert "--cluster" in command
    assert run(*command, "--json").json["verdict"]["split"]["passed"]


def test_arms_that_become_terms_are_still_compared(run):
    rng, year = np.random.default_rng(0), np.arange(24) // 2
    table = {"y": rng.poisson(20 + 3 * year), "arm": ["A", "B"] * 12, "year": year}
    pd.DataFrame(table).to_csv("years.csv", index=False)
    words = "years.csv y --family poisson --by arm --best lowest --at arm=A"
    found = run("fit", *words.split())
    assert "ask again with --at" in found.out
    assert advised(found)[-4:] == ["--group", "arm", "--best", "lowest"]
    assert run(*advised(found), "--json").json["verdict"]["headline"]
