"""Parse, call the library, print. Nothing else in Stuart prints."""

import gc
import sys


def main() -> None:
    # Most of a short command is imports, and the collector finds nothing in them.
    gc.set_threshold(200_000, 20, 20)
    try:
        code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    gc.freeze()
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    if arguments[:-1] == ["hook", "run"]:
        from stuart.cli import quick_hook

        if (code := quick_hook.run(arguments[-1])) is not None:
            return code
    from stuart.cli.run import run

    return run(arguments)
