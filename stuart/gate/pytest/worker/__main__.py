"""Starts the worker where Stuart is not installed, under a name that no project module has."""

import importlib
import os
import sys

PACKAGE = "_stuart_worker"


def main() -> None:
    root, here = os.getcwd(), os.path.dirname(os.path.abspath(__file__))
    project = [root, os.path.join(root, "src")]
    # The worker's own imports must not find a project module of the same name.
    sys.path[:] = [entry for entry in sys.path if entry not in (here, *project)]
    package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
    package.__path__ = [here]
    if sys.argv[1:]:
        importlib.import_module(f"{PACKAGE}.session").run_fresh(*sys.argv[1:])
    else:
        importlib.import_module(f"{PACKAGE}.server").serve()


if __name__ == "__main__":
    main()
