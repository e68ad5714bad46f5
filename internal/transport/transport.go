// Package transport holds what the three ways to reach a worker have in common.
// They are packages pipe, container and job (for Ray), and each has a driver's
// end and a worker's end.
//
// A driver's end may start a [Binary] other than its own. The worker's process
// calls [BecomeWorker]. The two ends compare their [Stamp] values, and if these
// match the worker's end calls [Run] and sends the [Outcome] back.
package transport

import "time"

// StopGrace is how long a stopped worker has to clean up. A cancelled Actions
// job allows 7.5 s for everything.
const StopGrace = 3 * time.Second
