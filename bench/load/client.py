"""Runs vLLM's serving benchmark once for each line of arguments on stdin.

Each run calls the function behind `vllm bench serve`, and prints its result as a
line of JSON with `cpu_seconds` added. That covers the requests alone: not the
imports, the tokenizer, making the prompts or working out the figures.
"""

import argparse
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def marking(marks: list[float], function: Callable[..., Any]) -> Callable[..., Any]:
    def marked(*args: object, **kwargs: object) -> object:
        marks.append(time.process_time())
        return function(*args, **kwargs)

    return marked


def main() -> None:
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vLLM prints its own report

    serve: Any = importlib.import_module("vllm.benchmarks.serve")
    marks: list[float] = []
    serve.get_request = marking(marks, serve.get_request)
    serve.calculate_metrics = marking(marks, serve.calculate_metrics)
    parser = argparse.ArgumentParser()
    serve.add_cli_args(parser)

    for line in sys.stdin:
        marks.clear()
        result = serve.main(parser.parse_args(json.loads(line)))
        start, end = marks
        result["first_error"] = next(filter(None, result.get("errors", [])), "")
        print(
            json.dumps({**result, "cpu_seconds": end - start}), file=results, flush=True
        )


if __name__ == "__main__":
    main()
