package config

// Serving says how to start an LLM server and what load to put on it.
type Serving struct{}
