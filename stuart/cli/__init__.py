"""Parse, call the library, print. Nothing else in Stuart prints."""

import gc
import sys


def main() -> None:
    # Most of a short command is imports, and the collector finds nothing in them.
    gc.set_threshold(200_000, 20, 20)
    try:
        from stuart.cli.run import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    gc.freeze()
    sys.exit(code)
