# llama.cpp's server on the CPU. Put llama-server on PATH, and get a model:
#   python get_model.py /tmp/smollm2.gguf
#   export SMOLLM2=/tmp/smollm2.gguf
benchmark:
  id: smollm2
  framework: llama.cpp
  model: ${SMOLLM2}
  paths: [serve.sh]
  server_command: ./serve.sh
  # In llama.cpp's own repository, build each side's server in its place:
  #   compile_command: cmake -B build && cmake --build build -j --target llama-server
  #   envs: {PATH: "${MAGPIE_ROOT}/build/bin"}
  envs:
    CONC: 4
    ISL: 32
    OSL: 8
    RANDOM_RANGE_RATIO: 1
    NUM_PROMPTS: 4
    NUM_WARMUPS: 0
