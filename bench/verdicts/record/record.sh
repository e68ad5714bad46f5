#!/bin/sh
# Records a noise trace: record.sh RUNS COMMAND... > TRACE
# The command prints one timing in seconds, and each run is a fresh process.
set -eu
runs=$1
shift
while [ "$runs" -gt 0 ]; do
  "$@"
  runs=$((runs - 1))
done
