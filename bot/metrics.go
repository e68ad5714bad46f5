package bot

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/org/magpie-action/internal/store"
)

// No metric names a repository, since anyone who reaches the bot can read them.
type metrics struct {
	handler                 http.Handler
	deliveries, tasks, runs *prometheus.CounterVec
	redeliveries            prometheus.Counter
	acknowledge, runTime    prometheus.Histogram
}

func newMetrics(s *store.Store) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(load(s), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	outcomes := func(name, help string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
	}
	return &metrics{
		handler:      promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		deliveries:   outcomes("magpie_deliveries_total", "Calls of the webhook."),
		tasks:        outcomes("magpie_tasks_total", "Tries at a task."),
		runs:         outcomes("magpie_runs_total", "Runs that have ended."),
		redeliveries: add.NewCounter(prometheus.CounterOpts{Name: "magpie_redeliveries_total", Help: "Missed deliveries that GitHub was asked for."}),
		acknowledge:  add.NewHistogram(prometheus.HistogramOpts{Name: "magpie_acknowledge_seconds", Help: "Time to answer the webhook."}),
		runTime: add.NewHistogram(prometheus.HistogramOpts{
			Name: "magpie_run_seconds", Help: "Time from a run's start to its verdict.", Buckets: prometheus.ExponentialBuckets(1, 3, 10),
		}),
	}
}

// load reports the work from one reading, so that zeros throughout mean idle.
func load(s *store.Store) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		l, err := s.Load()
		gauge := func(name, help string, n int) {
			if err == nil {
				out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(n))
			}
		}
		gauge("magpie_tasks_waiting", "Events to act on, and updates that GitHub has yet to get.", l.Tasks)
		gauge("magpie_runs_queued", "Runs that wait for their turn.", l.Queued)
		gauge("magpie_runs_running", "Runs under way.", l.Running)
	}
}
