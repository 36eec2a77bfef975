"""The `plainbayes` command: every way that it can end, with its message and its exit code."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

import click

from plainbayes.cli.commands import commands
from plainbayes.cli.messages import complain, note
from plainbayes.errors import FitError, PlainbayesError
from plainbayes.progress import stage

BUG, BAD_INPUT, FAILED_FIT, INTERRUPTED, CLOSED_PIPE = 1, 2, 3, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    given = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            with commands.make_context("plainbayes", list(given), obj=given) as context, stage():
                commands.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "plainbayes"
        return _fail(f"{error.format_message()} See '{path} --help'.", BAD_INPUT)
    except PlainbayesError as error:
        return _fail(str(error), FAILED_FIT if isinstance(error, FitError) else BAD_INPUT)
    except MemoryError:
        return _fail("Out of memory. Ask for fewer --draws, or fit a smaller table.", FAILED_FIT)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)
    except BrokenPipeError:
        _abandon_output()
        return _fail("The output was closed before all of it was written.", CLOSED_PIPE)
    except OSError as error:
        _abandon_output()
        place = error.filename or "The output cannot be written"
        return _fail(f"{place}: {error.strerror or error}.", BAD_INPUT)
    except Exception as error:
        if os.environ.get("PLAINBAYES_DEBUG"):
            raise
        return _fail(
            f"This is a bug in plainbayes ({type(error).__name__}: {error}). Set the environment "
            f"variable PLAINBAYES_DEBUG to 1 for the traceback.",
            BUG,
        )
    return 0


def _fail(message: str, code: int) -> int:
    complain(message)
    return code


def _abandon_output() -> None:
    """Python flushes standard output once more as it exits, and would report the failure again."""
    with suppress(OSError):
        sys.stdout.close()
