"""Renders a report as JUnit XML, with one test for each case."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evaluator.report import wording
from evaluator.report.model import CaseReport, DatasetReport, ProbeRecord, Report
from evaluator.text import clip, printable

_NOT_XML = str.maketrans("", "", "\ufffe\uffff")
_TAGS = {"fail": "failure", "error": "error", "skipped": "skipped"}


def render_junit(report: Report) -> str:
    """Return the XML. A test fails exactly when the gate says that its case blocks the run."""
    tests = [_case(report, case) for case in report.cases]
    tests += [_dataset(report, dataset) for dataset in report.datasets]
    tests += [_probe(report, each) for each in (report.probes.results if report.probes else ())]
    if drop := wording.suite_drop_warning(report):
        tests.append(_test(report, "pass rate across the suite"))
        _result(tests[-1], "fail", drop, drop)
    already_red = any(test.find("error") is not None for test in tests)
    if report.problem or (report.verdict == "error" and not already_red):
        tests.append(_run(report))
    counts = {
        attribute: str(sum(test.find(tag) is not None for test in tests))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    totals = {"tests": str(len(tests)), **counts, "time": f"{report.seconds:.3f}"}
    # The schema of Jenkins's xUnit plugin allows `skipped` and `file` only on `testsuite`.
    root = Element("testsuites", totals, name="crewgate")
    del root.attrib["skipped"]
    name = _xml(f"{report.suite} ({report.tier})")
    suite = SubElement(root, "testsuite", totals, name=name, file=_xml(report.suite))
    if report.started_at:
        suite.set("timestamp", _xml(report.started_at))
    suite.extend(tests)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(report: Report, case: CaseReport) -> Element:
    test = _test(report, case.name, sum(trial.seconds for trial in case.records))
    findings = wording.findings(case)
    score = f"{wording.verdict_label(case)}: {case.passed} of {case.trials} trials passed"
    lines = [score, *findings, wording.case_changes(case), *case.notes]
    lines += [*wording.trial_notices([case], name_cases=False), case.reproduce]
    details = "\n".join(filter(None, [*lines, f"{report.suite}:{case.line}"]))
    message = findings[0] if findings else wording.verdict_label(case)
    if case.fails_the_run:
        _result(test, "fail", message, details)
    elif case.verdict == "skipped" or (case.verdict == "error" and report.verdict != "pass"):
        _result(test, case.verdict, message, details)
    else:
        SubElement(test, "system-out").text = _xml(details)
    return test


def _dataset(report: Report, dataset: DatasetReport) -> Element:
    test = _test(report, f"dataset {dataset.name}")
    if dataset.verdict != "pass":
        _result(test, dataset.verdict, wording.rows_passing(dataset))
    return test


def _probe(report: Report, result: ProbeRecord) -> Element:
    test = _test(report, f"probe {result.name}")
    if result.outcome != "withstood":
        details = "\n".join([wording.probe_figures(result), *wording.probe_evidence(result)])
        _result(test, "fail" if result.outcome == "got through" else "error", result.why, details)
    return test


def _run(report: Report) -> Element:
    """Add a test for the run's own error, or a run that reached no case would look clean."""
    test = _test(report, "crewgate run")
    cause = report.problem or wording.headline(report)
    _result(test, "error", cause.partition("\n")[0], cause)
    return test


def _test(report: Report, name: str, seconds: float = 0.0) -> Element:
    return Element(
        "testcase",
        name=_xml(name),
        classname=_xml(f"crewgate.{report.tier}"),
        time=f"{seconds:.3f}",
    )


def _result(test: Element, verdict: str, message: str, details: str = "") -> None:
    SubElement(test, _TAGS[verdict], message=_xml(clip(message, 500))).text = _xml(details)


def _xml(text: str) -> str:
    return printable(text).translate(_NOT_XML)
