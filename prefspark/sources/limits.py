"""Limits on input, far above real use. They keep a damaged or hostile file from filling memory."""

MB = 1 << 20

REVIEW_BYTES = MB  # a longer review is a reject
RECORD_BYTES = 32 * MB  # a longer line or record refuses the file
DOCUMENT_BYTES = 256 * MB  # what must be read whole: a JSON object, a workbook inside an archive
EXPANSION = 200  # of an archive, once it has grown beyond FREE_EXPANSION_BYTES
FREE_EXPANSION_BYTES = 128 * MB
JSON_ARRAY_DEPTH = 2000  # the parser of JSON lines and objects stops at 200 by itself
COLUMNS = 2000
WORKBOOK_BYTES = 1024 * MB  # unpacked

CHUNK_BYTES = 4 * MB  # text is parsed this much at a time
BATCH_ROWS = 10_000


class Unreadable(Exception):
    """Why a file cannot be read. The caller adds the file's name."""
