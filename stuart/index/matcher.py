"""A script that matches one regular expression, and that the kernel stops if it takes too long.

Nothing can interrupt `re` in a thread, so it runs here. Each line of input is JSON: first the
pattern and its allowance, then texts with the offsets at which their records end.
"""

import json
import re
import signal
import sys
from bisect import bisect_right


def first_matches(pattern: re.Pattern[str], text: str, ends: list[int]) -> list[int]:
    """Where the first match in each record starts."""
    starts, at = [], 0
    while at < len(text) and (match := pattern.search(text, at)) and match.start() < len(text):
        starts.append(match.start())
        at = ends[bisect_right(ends, match.start())]
    return starts


def main() -> None:
    source, seconds, seconds_per_character = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        pattern = re.compile(source, re.MULTILINE)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        sys.stdout.write(json.dumps(str(error)) + "\n")
        return
    sys.stdout.write("null\n")
    sys.stdout.flush()
    for line in sys.stdin:
        text, ends = json.loads(line)
        left = signal.getitimer(signal.ITIMER_VIRTUAL)[0]
        signal.setitimer(signal.ITIMER_VIRTUAL, left + len(text) * seconds_per_character)
        sys.stdout.write(json.dumps(first_matches(pattern, text, ends)) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
