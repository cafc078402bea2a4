"""Progress bars that appear after 2 s, and update every 15 s in a log."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def show_progress[T](
    items: Iterable[T], label: str, total: int | None = None, unit: str = "it"
) -> Iterable[T]:
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(items, label, total, unit=unit, delay=2, mininterval=1 if is_interactive else 15, ncols=100)
