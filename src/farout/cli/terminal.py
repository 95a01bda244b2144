"""Findings for a terminal: a line that says where each is, with its reasons underneath."""

from collections.abc import Sequence

from rich.cells import cell_len

from farout.cli.layout import BOLD, DIM, GAP, aligned, clipped, hanging, show, styled, width
from farout.cli.streams import tell
from farout.report.findings import Findings
from farout.report.outlier import NO_REASON, Outlier
from farout.report.values import score_format

_MOST_REASONS = 3
_LEAST_SHARE_OF_LARGEST = 0.05
_MOST_NEIGHBOURS = 3
_WIDEST_NAME = 40


def show_findings(findings: Findings) -> None:
    outliers = list(findings)
    if not outliers:
        tell([f"The {findings.method} method found nothing to report."])
        return
    number = score_format(findings.scores).format
    reasons = [
        [(number(size) if size else "", text) for size, text in _chosen(o)] for o in outliers
    ]
    score_size = max(len(size) for each in reasons for size, _ in each)
    columns = {
        "Rank": [str(outlier.rank) for outlier in outliers],
        "Score".rjust(score_size): [number(outlier.score) for outlier in outliers],
        **_places(outliers),
    }
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    numbers_end = len(aligned([row[:2] for row in rows])[0])
    right = [position for position, name in enumerate(columns) if name not in ("File", "Rows")]
    header, *heads = _with_extras(aligned(rows, right), findings)
    lines = [styled(header.rstrip(), DIM)]
    for head, sentences in zip(heads, reasons, strict=True):
        lines.append(styled(head.rstrip(), BOLD))
        for size, text in sentences:
            lines += hanging(size.rjust(numbers_end) + GAP, text)
        lines.append("")
    show(lines[:-1])


def _chosen(outlier: Outlier) -> list[tuple[float, str]]:
    """The sentences that there is room for, each with its contribution."""
    reasons = [reason for reason in outlier.reasons if reason.column is not None]
    least = _LEAST_SHARE_OF_LARGEST * max((reason.contribution for reason in reasons), default=0)
    chosen = [(0.0, outlier.summary)] if outlier.summary else []
    chosen += [(r.contribution, r.text) for r in reasons[:_MOST_REASONS] if r.contribution >= least]
    return chosen or [(0.0, NO_REASON)]


def _places(outliers: Sequence[Outlier]) -> dict[str, list[str]]:
    if any(outlier.members is not None for outlier in outliers):
        places = {"Rows": [outlier.place().partition(" ")[2] for outlier in outliers]}
    else:
        places = {"Row": [str(outlier.row + 1) for outlier in outliers]}
    if outliers[0].line is not None:
        places["Line"] = [str(outlier.line) for outlier in outliers]
    if outliers[0].file is not None:
        places["File"] = [clipped(str(outlier.file), _WIDEST_NAME) for outlier in outliers]
    return places


def _with_extras(lines: list[str], findings: Findings) -> list[str]:
    """Add the ids, and then the nearest rows if the terminal is wide enough for them."""
    if name := findings.table.id_column:
        ids = [name, *("" if each is None else str(each) for each in findings.ids)]
        size = max(width() - cell_len(lines[0] + GAP), 12)
        lines = aligned([(line, clipped(id, size)) for line, id in zip(lines, ids, strict=True)])
    nearest = [", ".join(map(str, rows[:_MOST_NEIGHBOURS] + 1)) for rows in findings.neighbors]
    title = "Nearest rows" if findings.data is findings.fitted else "Nearest fitted rows"
    longer = aligned(list(zip(lines, [title, *nearest], strict=True)))
    return longer if any(nearest) and cell_len(longer[0]) <= width() else lines
