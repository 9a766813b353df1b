"""Results as a table, as JSON and as JUnit XML."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree import ElementTree

from conformance.runner import Result, Verdict
from conformance.tab import Dialect

LONGEST_QUOTE = 2000


def table(results: Sequence[Result]) -> str:
    failures = [f"{explain(r)}\n" for r in results if r.verdict is Verdict.FAIL]
    # One exit can fail many scenarios.
    outputs = dict.fromkeys(f"{printable_lines(r.output)}\n" for r in results if r.output)
    return "\n".join([*failures, *outputs, *_rows(results), "", summary(results)])


def summary(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    passed, failed, skipped = (counts[verdict] for verdict in Verdict)
    return f"{passed} passed, {failed} failed, {skipped} not applicable"


def explain(result: Result) -> str:
    scenario = result.scenario
    lines = [
        f"FAIL {scenario.name} [{result.dialect}]: {_printable(result.reason)}",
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
        row |= {"verdict": result.verdict, "reason": result.reason}
        if result.verdict is Verdict.FAIL:
            row |= {"evidence": result.evidence, "output": result.output}
            row["exchanges"] = [
                {"request": e.request, "status": e.status, "response": e.body}
                for e in result.exchanges
            ]
        rows.append(row)
    return json.dumps({"summary": summary(results), "results": rows}, indent=2) + "\n"


def as_junit(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    suite = ElementTree.Element("testsuite", name="conformance", tests=str(len(results)))
    suite.set("failures", str(counts[Verdict.FAIL]))
    suite.set("skipped", str(counts[Verdict.NOT_APPLICABLE]))
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname=result.scenario.group)
        case.set("name", f"{result.scenario.name}[{result.dialect}]")
        case.set("time", f"{result.seconds:.3f}")
        if result.verdict is Verdict.FAIL:
            failure = ElementTree.SubElement(case, "failure", message=_printable(result.reason))
            failure.text = f"{explain(result)}\n{printable_lines(result.output)}".rstrip()
        elif result.verdict is Verdict.NOT_APPLICABLE:
            ElementTree.SubElement(case, "skipped", message=result.reason)
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode") + "\n"


def _rows(results: Sequence[Result]) -> Iterator[str]:
    line = "{:<36}{:<12}{:<17}{}".format
    for group, members in groupby(results, lambda result: result.scenario.group):
        yield ""
        yield line(group.upper(), "source", *Dialect)
        for scenario, played in groupby(members, lambda result: result.scenario):
            cells = {r.dialect: "FAIL" if r.verdict is Verdict.FAIL else r.verdict for r in played}
            yield line(scenario.name, scenario.source, *(cells.get(d, "-") for d in Dialect))


def _quote(value: object) -> str:
    text = json.dumps(value)
    if len(text) <= LONGEST_QUOTE:
        return text
    return f"{text[: LONGEST_QUOTE // 2]} ... {text[-LONGEST_QUOTE // 2 :]}"


def printable_lines(text: str) -> str:
    return "\n".join(_printable(line.expandtabs()) for line in text.splitlines())


def _printable(text: str) -> str:
    """A target's words must not steer a terminal or break the XML."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
