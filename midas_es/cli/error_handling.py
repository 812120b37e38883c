"""Converts errors and signals to a one-line message and an exit code."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from midas_es.common.errors import InputError, UsageError
from midas_es.common.messages import Message
lazy from midas_es.common.text import sanitize_text

_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class SignalInterrupt(BaseException):
    """A termination signal. Typer would catch `KeyboardInterrupt` without printing a message."""


def _raise_signal_interrupt(signal_number: int, _: object) -> NoReturn:
    raise SignalInterrupt(signal_number)


def _exit_with_message(message: Message, exit_code: int = 1) -> NoReturn:
    print(sanitize_text(str(message)), file=sys.stderr)
    sys.exit(exit_code)


@contextmanager
def handle_errors_and_signals() -> Iterator[None]:
    """Exit with a message if the block raises an input or system error, or is interrupted by a signal."""
    # An ignored signal stays ignored, as under nohup.
    handled_signals = [
        signal_number
        for signal_number in _TERMINATION_SIGNALS
        if signal.getsignal(signal_number) != signal.SIG_IGN
    ]
    previous_handlers = {
        signal_number: signal.signal(signal_number, _raise_signal_interrupt)
        for signal_number in handled_signals
    }
    try:
        yield
    except InputError as error:
        _exit_with_message(error.message, 2 if isinstance(error, UsageError) else 1)
    except SignalInterrupt as interrupt:
        _exit_with_message(
            Message("cli.interrupted", "Stopped before the end. No file is left half written."),
            128 + interrupt.args[0],
        )
    except MemoryError:
        _exit_with_message(
            Message(
                "cli.out-of-memory",
                "Ran out of memory. Close other programs, or work on a computer with more.",
            )
        )
    except OSError as error:
        _exit_with_message(Message("cli.system-error", "The system could not go on: {error}.", error=error))
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
