package harness

import (
	"slices"
	"strings"
	"unicode"
)

// words splits a name into its words, in lower case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// columnID is the same for Kernel_Name, kernelName and "Kernel Name".
func columnID(name string) string { return strings.Join(words(name), "") }

// A wordSet is a list of words in lower case.
type wordSet map[string]bool

// setOf returns the words of some lists, in which spaces set them apart.
func setOf(lists ...string) wordSet {
	set := wordSet{}
	for _, word := range strings.Fields(strings.Join(lists, " ")) {
		set[word] = true
	}
	return set
}

// hasWord reports whether one of the words of name is in one of the sets.
func hasWord(name string, sets ...wordSet) bool {
	return slices.ContainsFunc(words(name), func(word string) bool {
		return slices.ContainsFunc(sets, func(set wordSet) bool { return set[word] })
	})
}

// inList reports whether word is in a short list set apart by spaces.
func inList(word, list string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return true
		}
	}
	return false
}

// What a word in the name of a column or a field commonly means.
var (
	timeWords   = setOf("time latency duration elapsed runtime wall")
	rateWords   = setOf("throughput bandwidth speed goodput")
	countWords  = setOf("cycles instructions")
	middleWords = setOf("median med mean avg average")
	medianWords = setOf("median med p50")
	spreadWords = setOf("std stddev stdev sd variance noise cv iqr spread")
	errorWords  = setOf("err error diff errratio err1 err2")
	totalWords  = setOf("total")
	ratioWords  = setOf("speedup bw")
	// statisticWords mark another statistic of the same timing than its middle.
	statisticWords = setOf("min max best worst p5 p10 p20 p25 p75 p80 p90 p95 p99 p999 us1 us2")
	// overheadWords mark the work around what is measured.
	overheadWords = setOf("compile warmup setup host cpu")
	// plainWords may stand in the name of a time without saying what is timed.
	plainWords = setOf("in per op iter iteration call run gpu kernel")
	// settingWords mark a time or a rate that the benchmark may have been given.
	settingWords = setOf("timeout deadline budget limit target offered arrival input interval period window delay sleep think slo sla peak theoretical")
	// tuningWords mark what the code or an autotuner may have picked.
	tuningWords = setOf("tuned autotune autotuned chosen selected winner tile tiles tiling block blocksize cta warps stages unroll")
)

// What the whole name of a column or a field commonly means, as a [columnID].
var (
	rowNames     = setOf("name benchmark case test")
	problemNames = setOf("op operation kernel shape dtype size m n k batch batchsize seqlen threads")
	// shapeNames are those of problemNames that are never a result or a count of iterations.
	shapeNames  = setOf("shape dtype m k batch batchsize seqlen")
	labelNames  = setOf("kernelname kernelname1 kernelname2 kernelid solidx solutionindex libtype splitk kbatch instance algo label")
	deviceNames = setOf("device gpu devicename gpuname")
	// placeNames give a row's place among the others.
	placeNames = setOf("rank idx index")
	// runNames tell one repetition from the next.
	runNames = setOf("run rep repeat repetition trial iter iteration runid pid processid timestamp date datetime")
	// tallyNames count the repetitions that a row sums up.
	tallyNames = setOf("iterations iters samples runs reps rounds instances calls")
	// originNames differ between the sides, so a name shows them only to tell two rows apart.
	originNames = setOf("host hostname commit sha version build note notes comment comments gitsha gitcommit commithash buildid buildnumber buildcommit")
	// addressNames differ from one process to the next.
	addressNames = setOf("address addr ptr pointer")
)

// What a rate counts decides which way it should move. Anything else is asked for.
var (
	workWords = setOf("b bit byte flop op ops operation tok token req request query queries item element elem sample image img frame",
		"it iter iteration step row record line word char doc document message msg packet pkt event transaction txn tx call",
		"update lookup insert read write batch batches seq sequence pixel pix ray cell point edge hash hashes key task job inference infer")
	mishapWords = setOf("miss misses error errors err fail failed failure failures fault faults drops dropped lost retry retries",
		"timeouts stall stalls evictions rejected aborted aborts conflicts collisions allocs allocated garbage spill spills wasted")
)

// isWork reports whether a word such as "rows" or "Mpixels" counts work done.
func isWork(word string) bool {
	_, _, unscaled := cutPrefix(word)
	for _, w := range []string{word, unscaled, word[min(1, len(word)):]} {
		if workWords[w] || workWords[strings.TrimSuffix(w, "s")] {
			return w == word || strings.Contains(prefixes, word[:1])
		}
	}
	return false
}

// isReference reports whether a column or provider is named after a library
// that benchmarks show for comparison, and so is not the code under test.
func isReference(name string) bool {
	parts := words(name)
	return len(parts) > 0 && inList(parts[0], "cublas cublaslt cudnn rocblas hipblas hipblaslt miopen torch pytorch huggingface ref reference baseline")
}
