"""Finding the binary, and running it as a function: with warnings, exceptions and Ctrl-C."""

import contextlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, cast

from pluralrm.errors import InputError, RequirementError

#: How the names of the package's temporary folders begin. Messages leave these folders out.
SCRATCH = "pluralrm-python-"
#: How many seconds an interrupted run has to save its state.
GRACE = 60
#: How many seconds lie between lines of progress in a log.
LOG_EVERY = 10

_PACKAGE = Path(__file__).parent
_REDRAW = "\r\x1b[K"


def find() -> str:
    """Return the program that PLURALRM_BIN names, or else the wheel's, or else that on PATH."""
    if named := os.environ.get("PLURALRM_BIN"):
        if found := shutil.which(named):
            return os.path.abspath(found)
        raise InputError(f"PLURALRM_BIN is {named!r}, which is no program: correct or unset it")
    # A notebook's kernel often has no environment activated, so PATH comes last.
    for candidate in [*_installed(), "pluralrm"]:
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise InputError(
        "this installation has no pluralrm program, as an editable one has none: build it with "
        "go build ./cmd/pluralrm, and put it on PATH or name it in PLURALRM_BIN"
    )


def _installed() -> Iterator[str]:
    for package in importlib.metadata.distributions(name="pluralrm", path=[str(_PACKAGE.parent)]):
        for file in package.files or []:
            if file.name in ("pluralrm", "pluralrm.exe"):
                yield str(file.locate())
    yield str(_PACKAGE.parent / "bin" / "pluralrm")  # pip's --target moves scripts unrecorded


def run(arguments: Sequence[str], messages: "Messages") -> bytes:
    """Run a command and return its stdout."""
    pipe = subprocess.PIPE
    command, env = [find(), *arguments], os.environ | {"PLURALRM_SUPERVISED": "1"}
    with tempfile.TemporaryFile() as stdout:
        process = subprocess.Popen(command, stdin=pipe, stdout=stdout, stderr=pipe, env=env)
        try:
            messages.read(cast(IO[bytes], process.stderr))
            process.wait()
        finally:
            messages.draw("")
            for line in stop(process).splitlines():
                if line.startswith("note: the run is saved") and SCRATCH not in line:
                    print(line.partition(";")[0] + "; go on with resume=True", file=sys.stderr)
        if process.returncode:
            raise messages.failure(process.returncode)
        stdout.seek(0)
        return stdout.read()


def stop(process: "subprocess.Popen[bytes]") -> str:
    """End the run as Ctrl-C would, and return its last words. A second Ctrl-C kills it."""
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            words = process.communicate(timeout=GRACE)[1] or b""  # this closes its stdin
            return words.decode(errors="replace").replace(_REDRAW, "\n")
        return ""
    finally:
        process.kill()
        process.wait()


def without_scratch(text: str) -> str:
    """Call each temporary file by its bare name, which is that of its argument."""
    return re.sub(re.escape(os.path.join(tempfile.gettempdir(), SCRATCH)) + r"\w+[/\\]", "", text)


def warn(text: str) -> None:
    """Warn, at the line of the first caller outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and Path(frame.f_code.co_filename).parent == _PACKAGE:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, stacklevel=level)


class Messages:
    """Sorts what the binary writes to stderr.

    quiet hides progress and notes, but no warning. heard collects notes, and hides those in it.
    For a caller in Python, respell rewrites the flags in a line, and a warning is Python's.
    """

    def __init__(
        self,
        quiet: bool = False,
        heard: set[str] | None = None,
        respell: Callable[[str], str] | None = None,
    ) -> None:
        self._heard, self._respell = set() if heard is None else heard, respell
        self._quiet, self._drawn, self._logged = quiet, "", time.monotonic()
        self._live = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._unfinished = b""
        self._error: list[str] = []
        self._rest: list[str] = []

    def read(self, stream: IO[bytes]) -> None:
        """Take each line and each state of the progress line as it comes, to the stream's end."""
        while chunk := os.read(stream.fileno(), 1 << 13):
            *whole, self._unfinished = re.split(rb"(?<=\n)|(?=\r)", self._unfinished + chunk)
            if self._unfinished.startswith(_REDRAW.encode()):
                whole.append(self._unfinished)
            for piece in filter(None, whole):
                self._take(piece.decode(errors="replace"))

    def _take(self, piece: str) -> None:
        line = without_scratch(piece.removeprefix(_REDRAW).rstrip())
        if not piece.endswith("\n"):
            return self.draw(line)
        line = self._respell(line) if self._respell else line
        if self._error or line.startswith("pluralrm: "):
            self._error.append(line.removeprefix("pluralrm: "))
        elif line.startswith("warning: ") and self._respell:
            self.draw("")
            warn(line.removeprefix("warning: "))
        elif line not in self._heard:
            self._rest.append(line)
            if line.startswith("note: "):
                self._heard.add(line)
            about_scratch = SCRATCH in piece and (line.startswith("Saved ") or "kept in" in line)
            if not self._quiet and not about_scratch:
                self.draw("")
                print(line, file=sys.stderr)

    def draw(self, line: str) -> None:
        if self._quiet or line == self._drawn:
            return
        if self._live:  # Jupyter knows the carriage return, but not how to erase a line
            print("\r" + line.ljust(len(self._drawn)), end="" if line else "\r", file=sys.stderr)
            sys.stderr.flush()
            self._drawn = line
        elif line and time.monotonic() > self._logged + LOG_EVERY:
            print(line.lstrip("█░ "), file=sys.stderr)
            self._logged = time.monotonic()

    def failure(self, code: int) -> BaseException:
        message = "\n".join(line for line in self._error if not line.startswith("Run 'pluralrm"))
        if code == 130:
            return KeyboardInterrupt()
        if code == 2 and message:  # without one it is Go's runtime that gave up
            return InputError(message)
        if code == 3:
            return RequirementError(message)
        cause = ", as when memory runs out" if code == -9 else ""
        ending = f"pluralrm ended with code {code}{cause}"
        return RuntimeError(message or "\n".join([ending, *self._rest[:20]]))
