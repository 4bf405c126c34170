"""The entry point. Commands import their libraries only when they run, so that help is instant."""

import os
import signal
import sys
import threading
import warnings
from typing import Any

import click

from esvbench.cli import compile, explain, means, plot, reproduce, run_esv, run_groups, run_lime, run_peers, solve
from esvbench.errors import EsvbenchError
from esvbench.files.writing import printable
from esvbench.version import __version__

_STOPPING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLEAN_UP_SECONDS = 1.2


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="esvbench")
def cli() -> None:
    """Exact Shapley values for every feature group, and parallel LIME.

    \b
    Examples:
      esvbench explain --demo
      esvbench reproduce
    """


for module in (explain, solve, compile, reproduce, run_esv, run_groups, run_lime, run_peers, plot):
    cli.add_command(module.command)
cli.add_command(means.loss_command)
cli.add_command(means.shift_command)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and turn what a user can cause into one sentence and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A narrow terminal encoding must not stop the output.
            stream.reconfigure(errors="backslashreplace")
    # Under nohup a hang-up is ignored, and must stay so.
    watched = [
        number for number in _STOPPING_SIGNALS if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    ]
    previous_handlers = {number: signal.signal(number, _interrupt) for number in watched}
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return cli.main(arguments, "esvbench", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except _Interrupted as interruption:
        return _fail("Interrupted.", interruption.status)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemoryError:
        return _fail("The machine ran out of memory.", 1)
    except (EsvbenchError, OSError) as error:
        return _fail(str(error), 1)
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


class _Interrupted(BaseException):
    """Ctrl-C or a request to end, which is no KeyboardInterrupt because scikit-learn would catch that."""

    def __init__(self, status: int) -> None:
        self.status = status


def _interrupt(number: int, _: Any) -> None:
    status = 128 + number  # As a shell reports a signal.
    # Files are replaced whole and workers follow their parent, so a slow clean-up can be cut short.
    deadline = threading.Timer(_CLEAN_UP_SECONDS, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    for stopping in _STOPPING_SIGNALS:
        signal.signal(stopping, signal.SIG_IGN)
    raise _Interrupted(status)


def _fail(message: str, status: int) -> int:
    click.echo(f"Error: {printable(message)}", err=True)
    return status


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {printable(' '.join(str(message).split()))}", err=True)
