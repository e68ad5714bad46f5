#include <benchmark/benchmark.h>

#include <cmath>

// Manual timing makes the result known: 250 µs, whatever the machine does.
static void Fixed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(250e-6);
  state.SetComplexityN(state.range(0));
  state.counters["ratio"] = NAN;
}
BENCHMARK(Fixed)->Arg(1)->Arg(2)->UseManualTime()->Iterations(4)->Unit(benchmark::kMicrosecond)->Complexity();

static void Broken(benchmark::State& state) {
  state.SkipWithError("wrong sum");
  for (auto _ : state) {
  }
}
BENCHMARK(Broken);

BENCHMARK_MAIN();
