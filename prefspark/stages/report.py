"""Writes the report."""

from prefspark.pipeline import REPORT_FILE
from prefspark.report.page import render
from prefspark.report.queries import query_categories, query_removed
from prefspark.step import Step


def run(step: Step) -> str:
    step.doing("reading the tables")
    categories, left_out = query_categories(step)
    removed = query_removed(step)
    step.doing("drawing")
    page = render(categories, left_out, removed).encode()
    step.warehouse.write_file(REPORT_FILE, page)
    return f"{len(categories)} of {len(categories) + left_out} categories, {len(page) / 1e6:.1f} MB"
