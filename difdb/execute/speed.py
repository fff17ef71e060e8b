"""How fast a run stores the results of one study."""

import time
from collections import deque

_WINDOW_SECONDS = 60
_LEAST_SECONDS = 0.5


class Speed:
    """The clock starts at the first commit, which had to wait for the compiler."""

    def __init__(self) -> None:
        self._commits: deque[tuple[float, int]] = deque()

    def add(self, count: int) -> None:
        now = time.monotonic()
        self._commits.append((now, count))
        while len(self._commits) > 2 and now - self._commits[1][0] > _WINDOW_SECONDS:
            self._commits.popleft()

    def per_second(self) -> float | None:
        """Over about the last minute. None while it is too early to say."""
        seconds = self._commits[-1][0] - self._commits[0][0] if self._commits else 0
        if seconds < _LEAST_SECONDS:
            return None
        return sum(count for _, count in list(self._commits)[1:]) / seconds
