#!/bin/sh
# How this project serves its model. Magpie sets MODEL and PORT.
exec llama-server --model "$MODEL" --host 127.0.0.1 --port "$PORT" \
  --parallel 4 --ctx-size 1024 --ubatch-size 256 --threads 1
