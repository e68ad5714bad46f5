package report

// An Analysis is what became of one kernel at one revision.
type Analysis struct{}

// A Ranking orders variants against a baseline.
type Ranking struct{}

func (r *Report) analysisSections() []section { return nil }
