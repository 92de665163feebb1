"""A check as a pull request and a CI server want it."""

import re
from xml.etree import ElementTree

from secondguess.checks import findings
from secondguess.checks.verdicts import Verdicts
from secondguess.reporting.tables import markdown_text

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def markdown(found: Verdicts, *, texts: bool) -> str:
    table, told = findings.table(found, texts=texts), findings.details(found, texts=texts)
    parts = [
        f"### Model check: {'passed' if found.passed else 'failed'}",
        markdown_text(findings.reason(found, texts=texts)),
        "\n".join(f"- {markdown_text(sentence)}" for sentence in (*told, *findings.notes(found))),
        table.to_markdown().rstrip(),
        markdown_text(table.caption),
    ]
    return "\n\n".join(parts) + "\n"


def junit(found: Verdicts, *, texts: bool) -> str:
    totals = {"tests": str(len(found.lines)), "failures": str(len(found.regressions)), "errors": "0", "skipped": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="secondguess check")
    taken = set()
    for line in found.lines:
        name, verdict, rows, before, after, _ = findings.cells(line, texts=texts)
        name = f"{name} ({line.id})" if name in taken else name  # A CI server keeps one case of each name.
        taken.add(name)
        case = ElementTree.SubElement(suite, "testcase", classname=f"secondguess.{line.kind}", name=name, time="0")
        told = f"{verdict}: from {before} to {after}, on {rows} rows."
        if line.verdict == "worse":
            ElementTree.SubElement(case, "failure", message=told, type="regression").text = f"{name}. {told}"
        else:
            ElementTree.SubElement(case, "system-out").text = told
    ElementTree.SubElement(suite, "system-out").text = " ".join(findings.details(found, texts=texts))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{NOT_XML.sub("?", ElementTree.tostring(root, "unicode"))}\n'
