"""Profiles a small model on the CPU: record.py TRACE STEPS.

Writes the trace, and prints PyTorch's own sums of it as JSON.
"""

import json
import sys

import torch
from torch.profiler import ProfilerActivity, profile, record_function


def main(path: str, steps: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 32), torch.nn.GELU(), torch.nn.LayerNorm(32)
    )
    batches = [torch.randn(1 + step % 3, 64) for step in range(steps)]
    with (
        torch.no_grad(),
        profile(activities=[ProfilerActivity.CPU], record_shapes=True) as prof,
    ):
        for batch in batches:
            with record_function("step"):
                torch.cat([model(batch), batch], dim=1).softmax(dim=1)
    prof.export_chrome_trace(path)
    sums = {
        e.key: {"calls": e.count, "total_us": e.cpu_time_total}
        for e in prof.key_averages()
    }
    print(json.dumps(sums, indent=1, sort_keys=True))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
