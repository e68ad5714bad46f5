"""A benchmark for pytest-benchmark whose time has a known floor."""

import time
from typing import Any


def test_sleep(benchmark: Any) -> None:
    benchmark.pedantic(time.sleep, args=(0.002,), rounds=3)
