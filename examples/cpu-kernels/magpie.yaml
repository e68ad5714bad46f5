kernels:
  - id: sgemm
    type: cpu
    paths: [sgemm/**, include/**]
    working_dir: sgemm
    compile_command: cc -O3 -I../include -o sgemm sgemm.c -lm
    testcase_command: ./sgemm --check
    bench_command: ./sgemm --bench ${N}
    matrix: {N: [128, 256]}
    cpus: 1

  - id: softmax
    type: cpu
    paths: [softmax/**, include/**]
    working_dir: softmax
    compile_command: cc -O3 -I../include -o softmax softmax.c -lm
    testcase_command: ./softmax --check
    bench_command: ./softmax --bench
    cpus: 1

  - id: reduce
    type: cpu
    paths: [reduce/**, include/**]
    working_dir: reduce
    compile_command: cc -O3 -I../include -o reduce reduce.c -lm
    testcase_command: ./reduce --check
    bench_command: ./reduce --bench
    cpus: 1

gate:
  threshold: 5%
