"""Consumers' segments, what they do next, and how satisfied they are.

Behaviour comes from the event logs or, without one, from the reviews. The index comes from the
survey, if there is one, and from each category's features.
"""

from collections import defaultdict

from prefspark import tables as t
from prefspark.blocks import count_rows, from_rows
from prefspark.stages.consumers import Behaviour, find_modes, segment_consumers
from prefspark.stages.counted import read_counted
from prefspark.stages.fanout import Findings, as_frames
from prefspark.stages.indices import EVERY_CATEGORY, review_index, survey_index
from prefspark.stages.next_step import compare_networks
from prefspark.stages.sampling import seed_for
from prefspark.step import Step


def run(step: Step) -> str:
    settings, seed = step.settings.satisfaction, seed_for("consumers", step.settings.sample)
    answers = step.rows(t.SURVEY)
    index = survey_index(answers, settings) if answers else []
    features: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
    for at, table in enumerate((t.FEATURE_SENTIMENT, t.FEATURE_GAIN)):
        for row in step.rows(table):
            features[row["category"]][at].append(row)
    index += [row for category, own in features.items() for row in review_index(category, *own)]

    step.doing("grouping consumers")
    events, findings = step.read(t.EVENTS), Findings("satisfaction", EVERY_CATEGORY)
    behaviour = (
        Behaviour.of_log(events) if count_rows(events) else Behaviour.of_reviews(read_counted(step))
    )
    consumers, segments = segment_consumers(behaviour, seed)
    modes, described = find_modes(behaviour, seed)
    if settings.sequences:
        step.doing("training the sequence models")
        compare_networks(findings, behaviour, settings.embeddings, seed)
    shared = (t.EVALUATIONS, t.NOTES)
    frames = as_frames(step.spark.sparkContext.parallelize(list(findings), 1), shared)
    small = {t.SATISFACTION: index, t.SEGMENTS: segments + described, t.MODES: modes}
    tables = {table: from_rows(step.spark, rows, table) for table, rows in small.items()}
    count, *_ = step.write(
        {t.CONSUMERS: consumers, **tables, **dict(zip(shared, frames, strict=True))}
    )

    notes = [row["note"] for row in step.rows(t.NOTES) if row["stage"] == step.stage]
    groups = sum(row["name"].startswith("segment") for row in segments)
    overall = [row["low"] for row in index if (row["level"], row["alpha"]) == ("overall", 1)]
    summary = f"{groups} segments of {count:,} returning consumers, {len(described)} modes of days"
    has_one = overall and (answers or len(overall) == 1)
    return "\n".join(
        [*notes, summary + (f"; satisfaction {overall[0]:.2f} of 1" if has_one else "")]
    )
