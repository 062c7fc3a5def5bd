"""How a running command tells its caller what is going on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Observer:
    """This one keeps quiet. Override either method to watch."""

    def note(self, message: str) -> None:
        """Something worth knowing that is not part of the result."""

    @contextmanager
    def progress(self, kind: str, total: int) -> Iterator[Callable[[], object]]:
        """Spans one batch of adapter calls. What it yields is called once for each answer."""
        yield lambda: None
