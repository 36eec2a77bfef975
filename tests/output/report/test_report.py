import os
import re
import shutil
import subprocess
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.output.report import pictures
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions

SCRIPT = '<script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements = html, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def find(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]

    def section(self, name):
        return unescape(self.html.partition(f'<section id="{name}"')[2].partition("</section>")[0])

    @property
    def code(self):
        return unescape(self.html.partition("<pre>")[2].partition("</pre>")[0])


@pytest.fixture(scope="module")
def hostile():
    """A failed check, a forecast and groups, with markup in every place that takes text."""
    name = '"><img src=x>'
    table = pd.DataFrame(
        {name: [SCRIPT, "$x^2$", "{{ 7 * 7 }}" + "w" * 80] * 4, "y": [0, 90, 3, 70, 1, 40] * 2}
    )
    fit = pb.poisson("y", table, by=name).fit(seed=1)
    return Page(fit.report(title=SCRIPT, predict={name: [SCRIPT]}))


def test_the_answer_and_a_failed_check_come_first(hostile):
    assert [section["id"] for section in hostile.find("section")] == [
        *("answer", "forecasts", "comparisons", "checks", "model", "audit", "reproduce")
    ]
    assert "A check failed." in hostile.section("answer")


def test_users_text_stays_text_and_nothing_is_fetched(hostile):
    assert not {tag for tag, _ in hostile.elements} & {"script", "link", "iframe", "object"}
    assert SCRIPT in hostile.section("comparisons") and "{{ 7 * 7 }}" in hostile.html
    assert all(image["src"].startswith("data:image/png;base64,") for image in hostile.find("img"))
    assert all(link["href"].startswith("#") for link in hostile.find("a"))


def test_alt_text_states_the_finding(hostile):
    headline, forecast, *others = (image["alt"] for image in hostile.find("img"))
    assert "No verdict: the model failed a check." in headline
    assert re.search(r"the average count of y is about \d+", headline)
    assert re.search(r"the forecast of y is about \d+", forecast)
    assert any("does not describe these data" in text for text in others)


def test_the_python_code_gives_the_same_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit()
    page = Page(fit.report("first.html", predict={"trials": [4]}, above=2, widths=[0.8]))
    exec(page.code, {})
    assert (tmp_path / "report.html").read_text() == (tmp_path / "first.html").read_text()


def test_a_nuts_fit_shows_its_trace_and_audit_but_not_the_table(airline):
    fit = pb.poisson("accidents", airline, exposure="miles").fit("nuts", seed=1)
    page = Page(fit.report(check=False))
    assert "NUTS agrees with the exact answer" in page.section("audit")
    assert "R-hat at most" in page.find("img")[-1]["alt"]
    assert "was not checked" in page.section("answer")
    assert "data = ..." in page.code and "model.fit('nuts', seed=1)" in page.code
    assert fit.structure.observations.fingerprint in page.section("reproduce")


def test_three_thousand_groups_make_a_small_page():
    rng = np.random.default_rng(0)
    people = rng.integers(1000, 100_000, 3000)
    deaths = rng.poisson(people * rng.gamma(10, 1e-5, 3000))
    fit = pb.poisson(deaths, exposure=people, by=np.arange(3000), pool=True).fit()
    page = Page(fit.report(per=100_000, check=False))
    assert len(page.html) < 3_000_000 and len(page.find("tr")) < 80
    assert "2,960 more rows are not shown" in page.section("comparisons")


def test_refusals():
    model = pb.binomial(6, trials=9)
    with pytest.raises(pb.InputError, match="Did you mean 'baseline'"):
        model.fit().report(basline="A")
    with pytest.raises(pb.InputError, match="posterior"):
        model.sample_prior().report()


# Runs in a frame of a phone's width, because a browser's window cannot be made that narrow.
PROBE = """<script>addEventListener("load", () => parent.document.body.textContent = [
    "drawn", [...document.images].filter(image => image.naturalWidth > 0).length,
    "overflow", document.documentElement.scrollWidth > innerWidth,
    "labels", getComputedStyle(document.querySelector("#model td.text")).overflowWrap,
    "title", document.querySelector("h1").innerText].join(" "))</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_in_a_browser_every_picture_draws_and_a_phone_needs_no_sideways_scroll(hostile, tmp_path):
    # The probe goes first: the page's own policy forbids any script that follows it.
    inner = hostile.html.replace("<head>", f"<head>{PROBE}").replace("&", "&amp;")
    frame = tmp_path / "frame.html"
    frame.write_text(f'<iframe width="360" srcdoc="{inner.replace('"', "&quot;")}"></iframe>')
    switches = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    switches += "--disable-background-networking --disable-component-update --dump-dom"
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    command = ["chromium", *switches.split(), *as_root, profile, frame.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    expected = f"drawn {len(hostile.find('img'))} overflow false labels break-word title {SCRIPT}"
    assert expected in unescape(shown[:2000])


def test_pictures_use_the_unit_of_the_sentences_and_name_their_rows():
    table = {"deaths": np.arange(12) + 20, "people": 1e6, "town": list("abcdefghijkl")}
    fit = pb.poisson("deaths", table, exposure="people", by="town").fit()
    for per, unit in ((None, "per 100,000 people"), (1e6, "per million people")):
        findings = Findings(fit, Questions(per=per, predict={"town": ["c", "a"], "people": 1e6}))
        assert unit in findings.answer[0]
        assert pictures.headline(findings).figure.axes[0].get_xlabel() == f"deaths {unit}"
        funnel = next(pictures.of_groups(findings))
        assert funnel.finding == findings.answer[0]
    rows = next(pictures.of_forecast(findings)).figure.axes[0].get_yticklabels()
    assert {text.get_text() for text in rows} == {"a", "c"}


def test_a_notebook_shows_one_line_and_a_program_gets_the_page(tmp_path):
    page = pb.binomial(6, trials=9).fit().report(tmp_path / "a.html")
    assert isinstance(page, str)
    assert str(page) == f"{page}" == (tmp_path / "a.html").read_text("utf-8")
    assert (
        repr(page)
        == f"<Report written to {str(tmp_path / 'a.html')!r}: {len(page):,} characters of HTML>"
    )


def test_the_estimates_say_what_they_are_in():
    page = pb.binomial(6, trials=9).fit().report(check=False)
    assert ">probability</th>" in page and ">width</th>" not in page
    assert "Shown as proportions, where 0.25 is 25%: p." in page
