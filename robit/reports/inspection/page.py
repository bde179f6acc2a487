"""An inspection as one self-contained HTML page."""

from collections import defaultdict
from html import escape
from itertools import chain

from robit.reports.html import document, jpeg_source
from robit.reports.inspection import plots
from robit.reports.inspection.cases import Case
from robit.reports.inspection.pictures import SIDE, no_pictures, pictures_of
from robit.reports.inspection.report import Inspection
from robit.reports.inspection.text import SIZE_KEY, Table, class_table, overview, split_table
from robit.runtime.executors import Work, local_executor

_MAX_PICTURED, _MAX_LISTED = 12, 1000  # cases of each kind
_STYLE = """
body { max-width: 76rem } pre { background: #262a33; padding: .8rem; white-space: pre-wrap }
.cases { display: flex; flex-wrap: wrap; gap: 1.2rem; align-items: start }
figure { margin: 0; display: table }
figure div { display: flex; gap: .3rem } figure img { width: min(17.5rem, 44vw); height: auto }
figcaption { display: table-caption; caption-side: bottom; font-size: .85rem; color: #ccd }
.wide { overflow-x: auto } td:not(:first-child) { white-space: nowrap } summary { margin: 1rem 0 }
"""


def inspection_page(inspection: Inspection, workers: int | None = None) -> bytes:
    examined, problems, report = inspection
    pictures = _pictures(problems, workers)
    contents = "".join(
        f'<li><a href="#problem-{index}">{kind}</a>: {len(cases):,}</li>'
        for index, (kind, cases) in enumerate(problems.items())
    )
    body = [
        f"<p>{overview(report)}. Format: {escape(report['format'])}.</p>",
        f"<h2>Problems</h2><ul>{contents}</ul>" if problems else "<h2>No problems found</h2>",
    ]
    if advice := report["advice"]:
        body.append(f"<h2>Advice</h2><p>{' '.join(advice['reasons'])}</p>")
        body += [f"<pre>{escape(advice['command'])}</pre>"] if advice["command"] else []
    body += ["<h2>What it holds</h2>", plots.plots(examined), _table("Splits", split_table(report))]
    if report["classes"]:
        body += [_table("Classes", class_table(report)), f"<p>{SIZE_KEY}</p>"]
    for index, (kind, cases) in enumerate(problems.items()):
        body.append(f'<h2 id="problem-{index}">{kind.capitalize()}: {len(cases):,}</h2>')
        body.append(_cases(cases, pictures))
    title = f"Inspection of {examined.dataset.root.name}"
    return document(title, "\n".join(body), _STYLE + plots.STYLE)


def _pictures(problems: dict[str, list[Case]], workers: int | None) -> dict[int, bytes]:
    """By the id of their evidence."""
    by_image = defaultdict(list)
    for case in (case for cases in problems.values() for case in cases[:_MAX_PICTURED]):
        for evidence in case.evidence:
            by_image[evidence.sample.key].append(evidence)
    groups = list(by_image.values())
    jpegs = local_executor(workers, len(groups), 0.02).map(Work(pictures_of, groups, no_pictures))
    pairs = zip(chain(*groups), chain(*jpegs), strict=True)
    return {id(evidence): jpeg for evidence, jpeg in pairs if jpeg}


def _table(title: str, table: Table) -> str:
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(table, ["th", *["td"] * len(table)], strict=False)
    )
    return (
        f'<h3>{title}</h3><div class="wide"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'
    )


def _cases(cases: list[Case], pictures: dict[int, bytes]) -> str:
    figures, listed = [], []
    for case in cases[:_MAX_LISTED]:
        images = "".join(
            f'<img width="{SIDE}" height="{SIDE}" alt="{escape(each.sample.key)}" '
            f'src="{jpeg_source(pictures[id(each)])}">'
            for each in case.evidence
            if id(each) in pictures
        )
        text = escape(case.text)
        if images:
            figures.append(f"<figure><div>{images}</div><figcaption>{text}</figcaption></figure>")
        else:
            listed.append(f"<li>{text}</li>")
    if len(cases) > _MAX_LISTED:
        listed.append("<li>... --json lists all</li>")
    rest = f"<ul>{''.join(listed)}</ul>" * bool(listed)
    if figures and listed:
        rest = f"<details><summary>{len(cases) - len(figures):,} more</summary>{rest}</details>"
    return f'<div class="cases">{"".join(figures)}</div>{rest}'
