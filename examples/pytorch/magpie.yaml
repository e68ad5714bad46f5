# The runner builds each file's Model, times it, and compares head's outputs
# with base's. It uses a GPU if PyTorch sees one.
kernels:
  - id: attention
    type: pytorch
    paths: [attention.py]
    source_files: [attention.py]

  - id: rmsnorm
    type: pytorch
    paths: [rmsnorm.py]
    source_files: [rmsnorm.py]
