"""Writes the fixtures beside this file, with NumPy, PyTorch and safetensors."""

import os

import numpy as np
import torch
from safetensors.torch import save_file

os.chdir(os.path.dirname(os.path.abspath(__file__)))

grid = np.arange(24).reshape(2, 3, 4) - 5
np.save("c.npy", grid.astype("<f4"))
np.save("big_endian.npy", grid.astype(">f4"))
np.save("fortran.npy", np.asfortranarray(grid.astype("<f4")))
with open("version3.npy", "wb") as file:
    np.lib.format.write_array(file, grid.astype("<f4"), version=(3, 0))
bits = torch.tensor(grid).bfloat16().view(torch.int16).numpy()
np.save("void.npy", bits.view("V2"))
np.save("bits.npy", bits.view("u2"))
np.save("scalar.npy", np.int64(-(2**63)))
np.save("complex.npy", np.array([1 + 2j, 3 - 4j], "c8"))
np.save("record.npy", np.zeros(2, [("a", "f4"), ("b", "i4")]))
np.save("text.npy", np.array(["a"]))

# Each narrow float, beside PyTorch's reading of it: all bytes, or a sample of pairs.
tensors = {}
for name in ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]:
    tensors[name] = torch.arange(256, dtype=torch.uint8).view(getattr(torch, name))
pairs = [
    *range(0, 1 << 16, 251),
    1,
    0x03FF,
    0x7BFF,
    0x7C00,
    0xFC00,
    0x7F80,
    0xFF80,
    0x7F7F,
]
for name in ["float16", "bfloat16"]:
    tensors[name] = torch.tensor(pairs).to(torch.int16).view(getattr(torch, name))
tensors |= {name + " as fp32": t.float() for name, t in tensors.items()}
save_file(tensors, "floats.safetensors", metadata={"format": "pt"})

scales = torch.arange(256, dtype=torch.uint8).view(torch.float8_e8m0fnu)
nibbles = torch.tensor([16 * (n + 1) + n for n in range(0, 16, 2)], dtype=torch.uint8)
fp4 = nibbles.view(torch.float4_e2m1fn_x2)
save_file(
    {"scales": scales, "scales as fp32": scales.float(), "fp4": fp4}, "mx.safetensors"
)

text, count = np.array(["a"]), np.int64(7)
np.savez("stored.npz", grid=grid.astype("f4"), text=text, count=count)
np.savez_compressed("compressed.npz", grid=grid.astype("f4"), text=text, count=count)

orders = {}
for code in ["<c8", "<c16", ">c8", "<f8", ">f4", "<f2", "<i8", "u1", "?"]:
    array = (grid * (1 + 2j) if "c" in code else grid).astype(code)
    changed = np.array(array, order="F")
    changed[1, 2, 0] = 1j * array[1, 2, 0].imag if "c" in code else 0
    orders[code] = array
    orders[code + " fortran"] = np.asfortranarray(array)
    orders[code + " changed"] = changed
np.savez_compressed("orders.npz", allow_pickle=False, **orders)
