import junitparser

from convert.regress import views
from convert.regress.history import Point
from convert.regress.summary import CaseResult, Change, Summary

NAME = "<b>|[x](y)\x1b[31m"
WORSE = Change(figure="kl", before=0.01, after=0.05, allowed=0.003, p_value=1e-9, verdict="worse")
CASES = (
    CaseResult(name="fine", status="passed", figures={"top1": 80.0, "kl": 0.01}, report="cases/fine/report.html"),
    CaseResult(
        name=NAME,
        status="regressed",
        problems=(str(WORSE), NAME),
        figures={"kl": 0.05},
        baseline={"kl": 0.01},
        changes=(WORSE,),
    ),
    CaseResult(name="crashed", status="failed", problems=("The case crashed.\n  \x00 in the log",)),
    CaseResult(name="impossible", status="refused", problems=("No fp16.",)),
    CaseResult(name="gone", status="vanished", problems=("Gone.",), baseline={"kl": 0.01}),
)
SUMMARY = Summary(
    suite="nightly",
    started="2027-01-02T03:00:00",
    seconds=9,
    passed=False,
    baseline="b",
    baseline_updated=False,
    cases=CASES,
)


def test_junit_counts_each_kind_of_ending():
    [suite] = junitparser.JUnitXml.fromstring(views.junit(SUMMARY))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (5, 2, 1, 1)
    assert list(suite)[1].result[0].message == "KL rose from 0.01 to 0.05 (p < 0.001)."


def test_the_terminal_shows_what_moved():
    text = views.terminal(SUMMARY)
    assert "KL 0.05 (was 0.01)" in text and "top-1 80%" in text
    assert "Failed: 5 cases, 1 regressed, 1 failed, 1 vanished, 1 passed, 1 refused." in text


def test_names_stay_text_in_markdown():
    text = views.markdown(SUMMARY)
    assert r"| \<b\>\|\[x\](y)" in text and "<b>" not in text and "\x1b" not in text


def test_the_page_links_reports_draws_each_run_and_keeps_names_as_text():
    trends = {case.name: [Point(SUMMARY.started, case.status, case.figures)] * 3 for case in CASES}
    page = views.page(SUMMARY, trends)
    assert 'href="cases/fine/report.html"' in page and "<b>|" not in page
    assert (page.count('<circle class="narrow"'), page.count('<circle class="bad"')) == (3, 3)
