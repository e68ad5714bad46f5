package ray

import "net/http"

// A Survey is what a cluster has for one demand, as far as it could be learned.
type Survey struct {
	Endpoint Endpoint
	Version  string // empty if the cluster did not answer
	Nodes    []Node
	Demand   Demand
	// Idle lists the demand's candidates that run no job.
	Idle []Node
}

// IsRefused reports whether err is the cluster, or its proxy, turning down the
// credentials.
func IsRefused(err error) bool {
	return code(err) == http.StatusUnauthorized || code(err) == http.StatusForbidden
}
