//go:build !linux

package machine

// cpuModel is empty, because the name of the CPU comes from Linux's /proc.
func cpuModel() string { return "" }
