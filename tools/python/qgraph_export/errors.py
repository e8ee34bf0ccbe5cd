"""Turns failures into one line on standard error and exit status 1."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A failure whose message tells the user all that they need."""


def summarize(error: BaseException) -> str:
    """Returns the first paragraph of an error's message, on one line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    paragraph = " ".join(str(error).strip().split("\n\n")[0].split())
    if len(paragraph) > 400:
        return paragraph[:400] + "..."
    return paragraph or type(error).__name__


def list_few(names: Collection[str]) -> str:
    """Quotes the first five names in order, and counts the others."""
    shown = [repr(name) for name in sorted(names)[:5]]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Reports whatever a library or the user's code raises as "cannot <action>: <why>"."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"cannot {action}: {summarize(error)}") from error


def debugging() -> bool:
    """Whether the user asked for tracebacks and for the libraries' own warnings."""
    return os.environ.get("QGRAPH_DEBUG", "") not in ("", "0")


def run_tool(name: str, body: Callable[[], int]) -> int:
    """Runs a tool's body and returns its exit status."""
    try:
        return body()
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if debugging():
            raise
        message = str(error)
        if not isinstance(error, UserError):
            message = f"{type(error).__name__}: {summarize(error)} (QGRAPH_DEBUG=1 shows where)"
        print(f"{name}: error: {message}", file=sys.stderr)
        return 1
