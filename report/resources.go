package report

// A Resource is what one device function uses on each side.
type Resource struct{}

// A Device is one GPU.
type Device struct{}

func (r *Report) resourceSections() []section { return nil }
