kernels:
  - id: softmax
    type: triton
    source_files: [softmax.py]
    bench_target: {module: softmax, callable: softmax}
    matrix: {COLS: [256, 1000]}
    # Triton's interpreter needs no GPU. It checks the answers, but its times say
    # nothing of a GPU's: remove this line where there is one.
    env: {TRITON_INTERPRET: 1}
