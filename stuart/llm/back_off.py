"""One pause for all who share a server, so that a rate limit is not met by each in turn."""

import time


class BackOff:
    def __init__(self) -> None:
        self._ends: dict[str, float] = {}

    def hold(self, url: str, seconds: float) -> float:
        """Returns the moment at which this pause ends."""
        end = time.monotonic() + seconds
        self._ends[url] = max(self._ends.get(url, 0), end)
        return end

    def wait(self, url: str, waited: float) -> None:
        """Outlast any pause that ends after the moment already `waited` for."""
        # Another request may lengthen the pause meanwhile.
        while (end := self._ends.get(url, 0)) > waited:
            if (seconds := end - time.monotonic()) > 0:
                time.sleep(seconds)
            waited = end
