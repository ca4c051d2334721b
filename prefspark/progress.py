"""What a run says on standard error while it works."""

import contextlib
import re
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress as Display
from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn


def printable(text: str) -> str:
    """Return text without the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


class Progress:
    """A live line on a terminal, and plain lines in a log."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)

    def note(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def skipped(self, stage: str) -> None:
        self.note(f"{stage:<10} up to date")

    def finished(self, stage: str, summary: str, seconds: float) -> None:
        for line in f"{summary} ({seconds:.1f} s)".splitlines():
            self.note(f"{stage:<10} {line}")

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[Callable[[str], None]]:
        """Show that a stage is running. The function given says what it is doing."""
        if not self._console.is_terminal:
            self.note(f"{name:<10} started")
            yield lambda activity: None
            return
        columns = TextColumn("{task.description}"), SpinnerColumn(), TimeElapsedColumn()
        with Display(*columns, console=self._console, transient=True) as display:
            task = display.add_task(f"{name:<10} starting")
            yield lambda activity: display.update(task, description=f"{name:<10} {activity}")
