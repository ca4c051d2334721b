"""Readers of the labelled opinion sets. They are for evaluation, never for training."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

SIGNS = {"positive": 1, "neutral": 0, "negative": -1}


class Opinion(NamedTuple):
    text: str
    span: tuple[int, int]
    sign: int


def semeval(path: Path) -> list[Opinion]:
    """Read SemEval 2014's aspect terms, without those labelled as conflicting."""
    return [
        Opinion(
            sentence.findtext("text", ""),
            (int(term.attrib["from"]), int(term.attrib["to"])),
            SIGNS[term.attrib["polarity"]],
        )
        for sentence in ElementTree.parse(path).iter("sentence")
        for term in sentence.iter("aspectTerm")
        if term.attrib["polarity"] in SIGNS
    ]


def hu_liu(files: Iterable[bytes]) -> list[Opinion]:
    """Read Hu and Liu's `feature[+2]##sentence` lines, where the sentence names the feature."""
    opinions = []
    for line in (line for file in files for line in file.decode("latin-1").splitlines()):
        labels, _, text = line.partition("##")
        for feature, sign in re.findall(r"([^,\[\]]+)\[([+-])\d\]", labels):
            name = feature.strip().lower()
            if name and (start := text.lower().find(name)) >= 0:
                opinions.append(Opinion(text, (start, start + len(name)), int(sign + "1")))
    return opinions


def hu_liu_archive(path: Path) -> list[Opinion]:
    with zipfile.ZipFile(path) as archive:
        return hu_liu(archive.read(name) for name in archive.namelist() if "README" not in name)
