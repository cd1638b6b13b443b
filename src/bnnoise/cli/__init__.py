"""The commands. Each is a module that parses its arguments, calls the library and prints."""

import io
import os
import sys
from importlib import import_module

from bnnoise.errors import InputError, suggestion
from bnnoise.parallel import collect_garbage_rarely
from bnnoise.version import __version__

_COMMANDS = (
    "example",
    "audit",
    "cells",
    "review",
    "fit",
    "predict",
    "check",
    "train",
    "report",
    "ui",
)


def main(argv: list[str] | None = None) -> int:
    """Run the command that `argv` names, and return its exit status.

    That is 0 when all went well, 1 when a run failed, 2 for bad input, and 3 when the data fail
    a check.
    """
    argv = sys.argv[1:] if argv is None else argv
    command, *arguments = argv or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    collect_garbage_rarely()
    try:
        if command in _COMMANDS:
            return import_module(f"bnnoise.cli.{command}").main(arguments)
        if command == "--version":
            print(f"bnnoise {__version__}")
        elif command in ("-h", "--help"):
            print("usage: bnnoise COMMAND [--help]\n")
            for name in _COMMANDS:
                description = import_module(f"bnnoise.cli.{name}").__doc__ or ""
                print(f"  {name:9}{description.splitlines()[0]}")
        else:
            raise InputError(f"There is no command {command!r}. {suggestion(command, _COMMANDS)}")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # Or Python's last flush would fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print("Stopped, perhaps unfinished: nothing reads the output any more.", file=sys.stderr)
        return 141
    except OSError as error:
        print(f"error: {error}. Check the folder's permissions and free space.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command to finish.", file=sys.stderr)
        return 130
    return 0
