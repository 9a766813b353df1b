"""Results as a table, as JSON and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree import ElementTree

from . import jsontext
from .runner import Result, Verdict
from .tab import Dialect

LONGEST_QUOTE = 2000


def table(results: Sequence[Result]) -> str:
    failures = [f"{explain(r)}\n" for r in results if r.is_new_failure]
    # One exit can fail many scenarios.
    outputs = dict.fromkeys(f"{printable_lines(r.output)}\n" for r in results if r.output)
    fixed = [
        f"{r.scenario.name} [{r.dialect}] passed, but is listed as a known failure."
        for r in results
        if r.known and r.verdict is Verdict.PASS
    ]
    return "\n".join([*failures, *outputs, *_rows(results), "", *fixed, summary(results)])


def summary(results: Sequence[Result]) -> str:
    counts = _counts(results)
    known = f", {counts['known']} known to fail" if counts["known"] else ""
    return "{pass} passed, {fail} failed{0}, {n/a} not applicable".format(known, **counts)


def explain(result: Result) -> str:
    scenario = result.scenario
    lines = [
        f"FAIL {scenario.name} [{result.dialect}]: {printable(result.reason)}",
        f"  rule ({scenario.source}): {scenario.rule}",
    ]
    if result.exchanges:
        lines.append(f"  request:  {_quote(result.exchanges[-1].request)}")
    return "\n".join([*lines, f"  evidence: {_quote(result.evidence)}"])


def as_json(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        scenario = result.scenario
        row: dict[str, object] = {"scenario": scenario.name, "group": scenario.group}
        row |= {"rule": scenario.rule, "source": scenario.source, "dialect": result.dialect}
        row |= {"verdict": result.verdict, "reason": result.reason, "known": result.known}
        if result.verdict is Verdict.FAIL:
            row |= {"evidence": result.evidence, "output": result.output}
            row["exchanges"] = [
                {"request": e.request, "status": e.status, "response": e.body}
                for e in result.exchanges
            ]
        rows.append(row)
    whole = {"summary": summary(results), "counts": _counts(results), "results": rows}
    return jsontext.dumps(whole, indent=2) + "\n"


def as_junit(results: Sequence[Result]) -> str:
    counts = _counts(results)
    suite = ElementTree.Element("testsuite", name="conformance", tests=str(len(results)))
    suite.set("failures", str(counts["fail"]))
    suite.set("skipped", str(counts["n/a"] + counts["known"]))
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname=result.scenario.group)
        case.set("name", f"{result.scenario.name}[{result.dialect}]")
        case.set("time", f"{result.seconds:.3f}")
        if result.is_new_failure:
            failure = ElementTree.SubElement(case, "failure", message=printable(result.reason))
            failure.text = f"{explain(result)}\n{printable_lines(result.output)}".rstrip()
        elif result.verdict is not Verdict.PASS:
            why = "known failure: " if result.verdict is Verdict.FAIL else ""
            ElementTree.SubElement(case, "skipped", message=why + printable(result.reason))
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode") + "\n"


def _outcome(result: Result) -> str:
    return "known" if result.known and result.verdict is Verdict.FAIL else result.verdict.value


def _counts(results: Sequence[Result]) -> dict[str, int]:
    counts = Counter(map(_outcome, results))
    return {outcome: counts[outcome] for outcome in ("pass", "fail", "known", "n/a")}


def _rows(results: Sequence[Result]) -> Iterator[str]:
    line = "{:<36}{:<12}{:<17}{}".format
    for group, members in groupby(results, lambda result: result.scenario.group):
        yield ""
        yield line(group.upper(), "source", *Dialect)
        for scenario, played in groupby(members, lambda result: result.scenario):
            cells = {r.dialect: "FAIL" if r.is_new_failure else _outcome(r) for r in played}
            yield line(scenario.name, scenario.source, *(cells.get(d, "-") for d in Dialect))


def _quote(value: object) -> str:
    text = jsontext.dumps(value)
    if len(text) <= LONGEST_QUOTE:
        return text
    return f"{text[: LONGEST_QUOTE // 2]} ... {text[-LONGEST_QUOTE // 2 :]}"


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs()) for line in text.splitlines())


def printable(text: str) -> str:
    """A target's words must not steer a terminal or break the XML."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
