package machine

import "github.com/prometheus/procfs"

// cpuModel returns the name of the first CPU, or "" if the system gives none.
func cpuModel() string {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return ""
	}
	cpus, _ := fs.CPUInfo()
	if len(cpus) == 0 {
		return ""
	}
	return cpus[0].ModelName
}
