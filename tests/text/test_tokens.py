import re

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from prefspark.text.buffers import hash_rows, pack, unpack
from prefspark.text.phrases import PhraseTable
from prefspark.text.tokens import NO_BREAK, PAUSE, SENTENCE, tokenize


def words(text):
    tokens = tokenize([text])
    return [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]


def test_positions_are_characters_not_bytes():
    assert words("Crème 👍 don’t, 好吃 well-made") == [
        "Crème",
        "👍",
        "don’t",
        "好",
        "吃",
        "well",
        "made",
    ]


def test_case_and_apostrophes_do_not_matter():
    assert list(tokenize(["DON’T CAFÉ Чайник"]).hashes) == list(
        tokenize(["dont café чайник"]).hashes
    )


def test_breaks():
    breaks = tokenize(["Good, 0.7 size.Bad - no"]).breaks
    assert list(breaks) == [SENTENCE, PAUSE, NO_BREAK, NO_BREAK, SENTENCE, PAUSE]


def test_text_in_which_every_character_is_a_word():
    assert len(words("a©" * 5000)) == 10_000


@given(st.text("abcXYZ019 ,.!\n"))
def test_ascii_words_are_runs_of_letters_and_digits(text):
    assert words(text) == re.findall(r"\w+", text)


@given(st.lists(st.none() | st.text(), min_size=1))
def test_a_text_does_not_depend_on_its_batch(texts):
    batch = tokenize(pa.array(["first", *texts], pa.string()).slice(1))
    alone = [tokenize([text]) for text in texts]
    for name in ("hashes", "starts", "ends", "breaks"):
        assert list(getattr(batch, name)) == [x for each in alone for x in getattr(each, name)]


def test_stored_hashes_never_change():
    assert hash_rows(pa.array(["R1"]), pa.array(["a longer product"]))[0] == 0x346903CA85A26624
    assert tokenize(["kettle"]).hashes[0] == 0x940C9997627E36DE


def test_hashes_tell_where_a_column_ends():
    assert len(set(hash_rows(pa.array(["ab", "a"]), pa.array(["c", "bc"])))) == 2


def test_unpack_undoes_pack():
    packed = pack(np.arange(5, dtype=np.uint32), np.array([0, 2, 2, 5]))
    records, rows = unpack(packed.slice(1), np.uint32)
    assert (list(records), list(rows)) == ([2, 3, 4], [1, 1, 1])


def test_the_longest_phrase_wins_and_none_crosses_punctuation():
    table = PhraseTable(["battery", "battery life", "life of the party"])
    found = table.find(tokenize(["Battery life of a day", "battery, life"]))
    assert list(zip(*found, strict=True)) == [(0, 2, 1), (5, 6, 0)]
