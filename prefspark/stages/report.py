"""Writes the report."""

from prefspark.pipeline import REPORT_FILE
from prefspark.report.page import render
from prefspark.report.queries import query_categories, query_whole
from prefspark.step import Step


def run(step: Step) -> str:
    step.doing("reading the tables")
    categories, whole = query_categories(step), query_whole(step)
    step.doing("drawing")
    page, shown = render(categories, whole)
    step.warehouse.write_file(REPORT_FILE, page)
    return f"{shown} of {whole.categories:,} categories, {len(page) / 1e6:.1f} MB"
