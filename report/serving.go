package report

// Serving holds what is known of a serving benchmark beside its cases.
type Serving struct{}

func (r *Report) servingSections() []section { return nil }
