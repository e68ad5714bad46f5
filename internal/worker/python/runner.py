"""Calls, checks and times a PyTorch or Triton kernel. runner.go starts it.

Every call gets new inputs in the same memory, so that no earlier answer is of
use to it. Two of the calls whose answers are kept are among those that are
timed.
"""

# PyTorch and the kernel are imported at run time, so their values have no types.
# ruff: noqa: ANN401

from __future__ import annotations

import ast
import ctypes
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import json
import os
import random
import re
import statistics
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from time import perf_counter
from typing import Any

SPEC: dict[str, Any] = json.loads(os.environ.pop("MAGPIE_RUNNER_SPEC"))
SEED = os.environ.get("MAGPIE_SEED", "0")
ANSWER = os.environ.pop("MAGPIE_ANSWER", "")
GET_INPUTS: str = SPEC.get("get_inputs", "get_inputs")

MOST_CALLS = 1000
# Making inputs may take this many times what the timed calls were meant to.
PATIENCE = 10
# Filling this much empties a GPU's cache, and keeps it busy while a call is queued.
FLUSH_BYTES = 256 << 20
# "0 failed", "failed: 0" and "error: 1e-7" are not failures.
FAILURE = re.compile(
    r"(?<!\b0 )(?<!\bno )\bfail(ed|ures?)?\b(?!\s*[:=]\s*0\b)"
    r"|^\s*error:\s*[a-z]|\u274c",
    re.IGNORECASE,
)
DTYPES = {
    *("float64", "float32", "float16", "bfloat16", "bool"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}

torch: Any = None  # imported late, since scripts may not need it


class Complaint(Exception):
    """A failure that needs no traceback. Its exit status tells the worker its kind."""

    status = 1


class WrongAnswer(Complaint):
    """A script's own check has failed."""

    status = 65


class MissingPackage(Complaint):
    """The machine lacks something, whichever side runs."""

    status = 69


def find_source(places: list[str]) -> str:
    for path in places:
        if os.path.isfile(path):
            return path
    raise Complaint(f"source_files names {places[0]}, which is not a file")


def has_model(path: str) -> bool:
    with open(path, "rb") as file:
        body = ast.parse(file.read(), path).body
    return {"Model", GET_INPUTS} <= {getattr(node, "name", "") for node in body}


def run_script(path: str) -> None:
    name, failure = os.path.basename(path), ""
    with subprocess.Popen([sys.executable, path], stdout=subprocess.PIPE) as child:
        for line in child.stdout or ():
            sys.stdout.buffer.write(line)
            text = line.decode(errors="replace").strip()
            if not failure and FAILURE.search(text):
                failure = text[:200]
    if child.returncode < 0:
        raise Complaint(f"crashed: {name} was killed by signal {-child.returncode}")
    if child.returncode:
        raise WrongAnswer(f"wrong answer: {name} exited with status {child.returncode}")
    if failure and not SPEC.get("trust_output"):
        raise WrongAnswer(
            f'wrong answer: {name} printed "{failure}"; '
            "if that is no failure, say what is with fail_pattern"
        )


def load_module() -> Any:
    if "module" in SPEC:
        return importlib.import_module(SPEC["module"])
    if "sources" not in SPEC:
        raise Complaint("bench_target has no module, and there are no source_files")
    path = find_source(SPEC["sources"][0])
    folder, name = os.path.split(os.path.splitext(path)[0])
    if os.path.isfile(os.path.join(folder, "__init__.py")):
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            name = f"{package}.{name}"
        sys.path.insert(0, folder)
        return importlib.import_module(name)
    sys.path.insert(0, folder)
    # Under its own name, a file such as select.py would hide another module.
    spec = importlib.util.spec_from_file_location("magpie_kernel", path)
    if spec is None or spec.loader is None:
        raise Complaint(f"{path} is not a Python file: put one first in source_files")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def look_up(module: Any, name: str, remedy: str) -> Any:
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise Complaint(f"{module.__file__} has no {name}: {remedy}") from None


def seeded(purpose: str, make: Callable[[], Any]) -> Any:
    """Calls make with the generators seeded alike on both sides."""
    seed = int.from_bytes(
        hashlib.sha256(f"{SEED} {purpose}".encode()).digest()[:4], "big"
    )
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)
    return make()


def draw(purpose: str, make: Callable[[], Any]) -> Any:
    """Is seeded for inputs, which a seed of make's own would keep from changing."""

    def unseedable() -> Any:
        seeders = [(torch, "manual_seed"), (random, "seed")]
        seeders += [(torch.cuda, "manual_seed"), (torch.cuda, "manual_seed_all")]
        if "numpy" in sys.modules:
            seeders.append((sys.modules["numpy"].random, "seed"))
        saved = [(owner, name, getattr(owner, name)) for owner, name in seeders]
        for owner, name, _ in saved:
            setattr(owner, name, lambda *_, **__: torch.default_generator)
        try:
            return make()
        finally:
            for owner, name, seeder in saved:
                setattr(owner, name, seeder)

    return seeded(purpose, unseedable)


def arguments(made: Any) -> tuple[list[Any], dict[str, Any]]:
    if made is None:
        return [], {}
    if isinstance(made, dict):
        return [], made
    if not isinstance(made, (list, tuple)):
        return [made], {}
    if (
        len(made) == 2
        and isinstance(made[0], (list, tuple))
        and isinstance(made[1], dict)
    ):
        return list(made[0]), made[1]
    return list(made), {}


def refill(old: Any, new: Any, device: str) -> Any:
    """Returns new on the device, in old's memory where that fits."""
    if isinstance(new, torch.Tensor):
        if isinstance(old, torch.Tensor) and old.layout == new.layout == torch.strided:
            alike = (old.shape, old.dtype, old.stride()) == (
                new.shape,
                new.dtype,
                new.stride(),
            )
            if alike and 0 not in old.stride():
                old.grad = None
                old.detach().copy_(new.detach())
                return old
        return new.detach().to(device).requires_grad_(new.requires_grad)
    if type(new) in (list, tuple):
        fits = type(old) is type(new) and len(old) == len(new)
        return type(new)(
            refill(old[i] if fits else None, v, device) for i, v in enumerate(new)
        )
    if type(new) is dict:
        was = old if isinstance(old, dict) else {}
        return {key: refill(was.get(key), v, device) for key, v in new.items()}
    return new.to(device) if isinstance(new, torch.nn.Module) else new


def tensors(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields a copy of each tensor and number within value."""
    if isinstance(value, torch.Tensor):
        if name.startswith("output") and type(value) not in (
            torch.Tensor,
            torch.nn.Parameter,
        ):
            raise Complaint(
                f"{name} is a {type(value).__name__}, which could put off its work "
                "until after it is timed: return a plain tensor"
            )
        if value.is_leaf and value.grad is not None:
            yield from tensors(name + ".grad", value.grad)
        value = value.detach()
        value = value.dequantize() if value.is_quantized else value.to_dense()
        value = (
            torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
        )
        yield name, value.clone(memory_format=torch.contiguous_format)
    elif isinstance(value, float):
        yield name, torch.tensor(value, dtype=torch.float32)  # as it most likely was
    elif isinstance(value, int):
        yield name, torch.tensor(value)
    elif (
        type(value).__module__ == "numpy" and getattr(value, "shape", None) is not None
    ):
        yield from tensors(name, torch.as_tensor(value.copy()))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors(f"{name}[{key}]", item)
    elif isinstance(value, (list, tuple)):
        yield from tensors(name, dict(enumerate(value)))
    elif dataclasses.is_dataclass(value):
        yield from tensors(
            name, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        )


def as_bytes(tensor: Any) -> Any:
    return tensor.reshape(-1).view(torch.uint8)


def save(path: str, answers: dict[str, Any]) -> None:
    header, offset = {}, 0
    for name, tensor in answers.items():
        dtype = str(tensor.dtype).removeprefix("torch.")
        if dtype not in DTYPES:  # a packed type, which is compared by its bits
            dtype, tensor = "uint8", as_bytes(tensor)
        end = offset + tensor.numel() * tensor.element_size()
        header[name] = {
            "dtype": dtype,
            "shape": [*tensor.shape],
            "data_offsets": [offset, end],
        }
        offset = end
    text = json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in answers.values():
            if size := tensor.numel() * tensor.element_size():
                file.write((ctypes.c_char * size).from_address(tensor.data_ptr()))


class Bench:
    """A kernel, with the memory of its inputs and the answers kept so far."""

    def __init__(self) -> None:
        interpreted = os.environ.get("TRITON_INTERPRET") == "1"
        self.device = "cuda" if torch.cuda.is_available() and not interpreted else "cpu"
        if self.device == "cuda":
            self.flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
            self.events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        module = seeded("import", load_module)
        self.kernel = look_up(
            module, SPEC.get("callable", "Model"), "name what to call in bench_target"
        )
        self.get_inputs = look_up(
            module, GET_INPUTS, "add a function that returns the arguments"
        )
        if isinstance(self.kernel, type):
            self.kernel = self.construct(module)
        if isinstance(self.kernel, torch.nn.Module):
            self.kernel = self.kernel.to(self.device).eval()
            torch.set_grad_enabled(False)
        self.inputs: Any = None
        self.answers: dict[str, Any] = {}

    def construct(self, module: Any) -> Any:
        make = getattr(module, "get_init_inputs", list)
        if "get_init_inputs" in SPEC:
            make = look_up(
                module, SPEC["get_init_inputs"], "correct get_init_inputs_func"
            )
        args, kwargs = arguments(seeded("init", make))
        return seeded("weights", lambda: self.kernel(*args, **kwargs))

    def call(self, name: str, keep: bool = False) -> float:
        """Makes the inputs that go with name, and returns the call's seconds."""
        self.inputs = refill(
            self.inputs, arguments(draw(name, self.get_inputs)), self.device
        )
        args, kwargs = self.inputs
        named = {**dict(enumerate(args)), **kwargs}
        keep = keep and bool(ANSWER)
        before = dict(tensors("input", named)) if keep else {}
        if self.device == "cuda":
            start, end = self.events
            torch.cuda.synchronize()
            self.flush.zero_()
            start.record()
            output = self.kernel(*args, **kwargs)
            end.record()
        else:
            began = perf_counter()
            output = self.kernel(*args, **kwargs)
            seconds = perf_counter() - began
        if keep:
            # Copying before the device is synchronised leaves out any work that
            # is still on another stream, as the timing did.
            self.keep(
                name, [*tensors("output", output), *tensors("input", named)], before
            )
        if self.device == "cuda":
            torch.cuda.synchronize()
            seconds = start.elapsed_time(end) / 1000
        return seconds

    def keep(
        self, call: str, after: list[tuple[str, Any]], before: dict[str, Any]
    ) -> None:
        for name, tensor in after:
            if name not in before or not torch.equal(
                as_bytes(before[name]), as_bytes(tensor)
            ):
                self.answers[f"{name} of {call}"] = tensor.cpu()

    def measure(self) -> float:
        self.call("the first call", keep=True)
        for i in range(SPEC.get("warmup_iters", 5)):
            self.call(f"warm-up {i}")
        began = perf_counter()
        trial = [
            self.call(f"estimate {i}") for i in range(SPEC.get("estimate_reps", 5))
        ]
        with_inputs = (perf_counter() - began) / len(trial)
        least = SPEC.get("n_retries", 5)
        aim = least * SPEC.get("rep_ms", 20) / 1000
        cost = max(statistics.median(trial), with_inputs / PATIENCE)
        calls = max(least, 2, min(int(aim / cost), MOST_CALLS))
        # The sides may make different numbers of calls, so the kept ones have
        # names that do not depend on their place.
        kept = {
            random.Random(SEED).randrange(calls - 1): "a timed call",
            calls - 1: "the last call",
        }
        return statistics.median(
            self.call(kept.get(i, str(i)), i in kept) for i in range(calls)
        )


def main() -> None:
    global torch
    if "pythonpath" in SPEC:
        sys.path[:0] = SPEC["pythonpath"]
        paths = [*SPEC["pythonpath"], os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if SPEC.get("if_model") and not has_model(find_source(SPEC["sources"][0])):
        return
    if SPEC.get("scripts") and not has_model(find_source(SPEC["sources"][0])):
        for places in SPEC["sources"]:
            if places[0].endswith(".py") or places is SPEC["sources"][0]:
                run_script(find_source(places))
        return
    # What the kernel prints goes to the log, and cannot pass for the result.
    result = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if importlib.util.find_spec("torch") is None:
        raise MissingPackage(
            f"{sys.executable} has no PyTorch: "
            "install it, or put a Python that has it first on PATH"
        )
    torch = importlib.import_module("torch")
    bench = Bench()
    seconds = bench.measure()
    if ANSWER:
        save(ANSWER, bench.answers)
    label = torch.cuda.get_device_name() if bench.device == "cuda" else "cpu"
    with result:
        json.dump([{"unit": "s", "value": seconds, "label": label}], result)


if __name__ == "__main__":
    try:
        main()
    except (Exception, SystemExit) as error:  # a kernel that exits has given no answer
        sys.stdout.flush()
        reason = str(error)
        if not isinstance(error, Complaint):
            traceback.print_exc()
            reason = f"raised {type(error).__name__}: {reason.strip()}"
        print("magpie: " + reason.partition("\n")[0][:500], file=sys.stderr)
        sys.exit(error.status if isinstance(error, Complaint) else 1)
