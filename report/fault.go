package report

// A Fault is the way in which a case failed. Code that treats failures
// differently goes by it, and never by the words of a reason.
type Fault string

// The kinds of fault.
const (
	FaultBuild    Fault = "build"     // a build failed, in whatever way
	FaultWrong    Fault = "wrong"     // a test failed, or the outputs or the work done differ from base's
	FaultCrash    Fault = "crash"     // a program could not start, was killed or gave up
	FaultTimeout  Fault = "timeout"   // a program passed its time limit
	FaultNoNumber Fault = "no_number" // a benchmark ended well and gave no valid measurement
	FaultTooSlow  Fault = "too_slow"  // head's runs used up the budget for measuring
	FaultMachine  Fault = "machine"   // the worker lacks something, so no side is to blame
)
