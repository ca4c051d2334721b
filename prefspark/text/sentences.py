"""The sentence around some words of a text."""

import re

_REACH = 130  # characters on either side
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|[A-Z]|$)|\n")


def sentence_around(text: str, start: int, stop: int) -> tuple[str, str, str]:
    """Return what stands before the words, the words, and what follows. A long side is cut."""
    before = _SENTENCE_END.split(text[max(0, start - 2 * _REACH) : start + 1])[-1][:-1]
    after = text[stop : stop + 2 * _REACH]
    after = after[: end.end()] if (end := _SENTENCE_END.search(after)) else after
    if len(before) > _REACH:
        before = "…" + before[-_REACH:].partition(" ")[2]
    if len(after) > _REACH:
        after = after[:_REACH].rpartition(" ")[0] + "…"
    return before.lstrip(), text[start:stop], after.rstrip()
