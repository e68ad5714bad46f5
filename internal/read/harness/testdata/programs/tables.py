"""Prints one table in each of several layouts, with a form feed after each."""

import importlib
import sys

pandas = importlib.import_module("pandas")  # it has no type stubs
table = pandas.DataFrame(
    {
        "M": [256.0 * 2**i for i in range(12)],
        "layout": ["row major", "col"] * 6,
        "Split K (us)": [250.0] * 12,
        "cuBLAS (us)": [float("nan")] + [1234.5] * 11,
    }
)
layouts = {
    "plot": lambda: "matmul:\n" + table.to_string(),
    "print": lambda: str(table),
    "no index": lambda: table.to_string(index=False),
    "csv": table.to_csv,
    "markdown": table.to_markdown,
    "grid": lambda: table.to_markdown(tablefmt="grid", index=False),
    "box": lambda: table.to_markdown(tablefmt="fancy_grid", index=False),
    "simple": lambda: table.to_markdown(tablefmt="simple", index=False),
}
for name, layout in layouts.items():
    sys.stdout.write(f"{name}\n\n{layout()}\nDone in 3 seconds\n\f")
