compiling:
  enable_default_compile: true

kernels:
  # Runs on any machine that has hipcc: magpie compare --kernel fir-resources
  - id: fir-resources
    type: hip
    source_files: [fir.hip]
    arch: gfx90a
    bench_format: resources

  # Needs an AMD GPU, and is compiled for the one that it finds.
  - id: fir
    type: hip
    source_files: [fir.hip]
    testcase_command: ./fir.out --check
    bench_command: ./fir.out --bench ${N}
    matrix: {N: [1000000, 16000000]}
