compiling:
  enable_default_compile: true

kernels:
  # Runs on any machine that has nvcc: magpie compare --kernel fir-resources
  - id: fir-resources
    type: cuda
    source_files: [fir.cu]
    arch: sm_90
    bench_format: resources

  # Needs an NVIDIA GPU, and is compiled for the one that it finds.
  - id: fir
    type: cuda
    source_files: [fir.cu]
    testcase_command: ./fir.out --check
    bench_command: ./fir.out --bench ${N}
    matrix: {N: [1000000, 16000000]}
