# Magpie builds, checks and measures these kernels on a pull request and on its base.
# "magpie validate" checks this file, and "magpie compare --all" tries it out.
# yaml-language-server: $schema=https://raw.githubusercontent.com/org/magpie-action/v1/docs/magpie.schema.json

kernels:
  - id: it-s-add # the program a: [b] #c/it's add.hip
    type: hip # cpu, hip, cuda, triton or pytorch
    # Measured only when one of these changed.
    paths: ["a: \\[b\\] #c/**", "!**/*.md"]
    working_dir: 'a: [b] #c'
    compile_command: hipcc -O3 -o ./it-s-add-hip.out "./it's add.hip"
    # Must exit with 0, or the kernel is wrong.
    testcase_command: ./it-s-add-hip.out
    # With no bench_command, the testcase is measured, start-up and all.

  - id: "true" # the program on/true.cu
    type: cuda # cpu, hip, cuda, triton or pytorch
    paths: ["on/**", "!**/*.md"]
    working_dir: "on"
    compile_command: nvcc -O3 -arch=native -o ./true-cu.out ./true.cu
    testcase_command: ./true-cu.out
    # With no bench_command, the testcase is measured, start-up and all.

  - id: true-2 # the program other/true.cu
    type: cuda # cpu, hip, cuda, triton or pytorch
    paths: ["other/**", "!**/*.md"]
    working_dir: other
    compile_command: nvcc -O3 -arch=native -o ./true-cu.out ./true.cu
    testcase_command: ./true-cu.out
    # With no bench_command, the testcase is measured, start-up and all.

# The policy, which is read from the branch that a pull request targets.
gate:
  threshold: 5% # a slowdown of this much or more blocks the merge
  # on_inconclusive: fail # also block when time runs out before the answer is known
  # rules:
  #   - {match: "true-2*", threshold: 10%, min_delta: 2us}
