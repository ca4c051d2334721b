"""Surveys: a row for each respondent, and a column for each question. Only counts are kept."""

import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from prefspark.config import InputSettings
from prefspark.sources.files import Source, naming
from prefspark.sources.layouts import SURVEY_LAYOUT, Layout
from prefspark.sources.limits import Unreadable
from prefspark.sources.plan import ReadPlan, sniff_format
from prefspark.sources.raw import Broken
from prefspark.sources.sheets import header_score, read_source
from prefspark.text.attributes import parse_number

_WORDS = ("very dissatisfied", "dissatisfied", "neutral", "satisfied", "very satisfied")
_ABOUT_THE_RESPONDENT = re.compile(
    r"(?i)#.*|(respondent|response|user|customer|consumer)?[ _]?(id|no|number)?"
    r"|age|gender|sex|date|time(stamp)?"
)


def plan_survey(source: Source, settings: InputSettings) -> ReadPlan:
    with naming(source):
        found = sniff_format(source, settings, header_score)
    return ReadPlan(source, found, [], Layout(SURVEY_LAYOUT, {}), None, settings)


def read_survey(plan: ReadPlan) -> Iterator[tuple[pa.Table, list[Broken], int]]:
    """Yield how many gave each answer. A question is a column that mostly holds answers."""
    sheet, scale, rows = read_source(plan.source, plan.settings), plan.settings.survey_scale, []
    for name in (name for name in sheet.names if not _ABOUT_THE_RESPONDENT.fullmatch(name)):
        cells = {at: row[name] for at, row in enumerate(sheet.rows) if name in row}
        answers = {at: _answer(cell, scale) for at, cell in cells.items()}
        if 2 * sum(answer is not None for answer in answers.values()) < max(len(cells), 1):
            continue
        counts = Counter[float]()
        for at, answer in answers.items():
            if answer is None or not 1 <= answer <= scale:
                cure = "Set input.survey_scale if the scale is another."
                raise sheet.fault(
                    at, f"{name} is {cells[at]!r}, not an answer from 1 to {scale}. {cure}"
                )
            counts[answer] += 1
        rows += [
            {"question": name, "answer": a, "scale": scale, "respondents": n}
            for a, n in counts.items()
        ]
    if not rows:
        with naming(plan.source):
            raise Unreadable(
                f"no column holds answers from 1 to {scale}, or words such as 'satisfied'."
            )
    yield pa.Table.from_pylist(rows), [], 0


def _answer(cell: str, scale: int) -> float | None:
    word = cell.lower().replace("unsatisfied", "dissatisfied")
    if word in _WORDS:
        return 1 + _WORDS.index(word) * (scale - 1) / 4
    return parse_number(cell) if cell[0].isdigit() or cell[0] == "-" else None
