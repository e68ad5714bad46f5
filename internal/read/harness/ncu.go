package harness

import (
	"fmt"
	"slices"
	"strings"
)

const ncuDuration = "gpu__time_duration.sum"

// findNCU returns the details page or the summary, else the raw page.
func findNCU(text string) *profile {
	if p := findProfile(text, "Metric", "kernelname", "metricname", "metricunit", "processid"); p != nil {
		return p
	}
	return findProfile(text, "Process", "kernelname", "processname")
}

func isNCU(in *input) bool {
	return strings.Contains(in.text, "==PROF== ") || strings.Contains(in.text, "==ERROR== ") || findNCU(in.text) != nil
}

func readNCU(c *collector, in *input) {
	p := findNCU(in.text)
	switch _, rest, failed := strings.Cut(in.text, "==ERROR== "); {
	case failed:
		c.stop(fmt.Errorf("ncu reported an error; %s", firstLines("==ERROR== "+rest)))
	case p == nil:
		c.stop(fmt.Errorf("no measurement in the output, read as ncu: it needs --csv, and a kernel to profile; %s", firstLines(in.text)))
	case p.column("metricname") >= 0:
		readNCUDetails(c, p)
	default:
		readNCURaw(c, p)
	}
}

func readNCUDetails(c *collector, p *profile) {
	id, kernel, grid, section := p.column("id"), p.column("kernelname"), p.column("gridsize"), p.column("sectionname")
	metric, unit, value := p.column("metricname"), p.column("metricunit"), p.column("metricvalue", "average")
	if value < 0 {
		return
	}
	style, rows := p.style(c, value), kernelRows{}
	for record := range p.records(c, max(kernel, metric, unit, value)) {
		name := field(record, metric)
		if name == "" { // advice
			continue
		}
		s := ncuSample(name, field(record, unit))
		r := rows.row(c, field(record, kernel), dimensions(field(record, grid)))
		noteLaunch(r, field(record, id))
		c.addText(r, field(record, value), style, c.bySection(r, s, field(record, section)))
	}
}

// bySection puts the section before the name of a metric that the row already
// has from another: Memory Throughput is both a share of the peak and a rate.
func (c *collector) bySection(r *row, s sample, section string) sample {
	s.origin = section
	if first := c.series[seriesKey{r, s.metric}]; first != nil && first.origin != section {
		s.metric, s.role = section+"/"+s.metric, shown
	}
	return s
}

// readNCURaw reads --page raw, which has a column for each metric and their
// units in its first row.
func readNCURaw(c *collector, p *profile) {
	id, kernel, grid := p.column("id"), p.column("kernelname"), p.column("gridsize")
	var metrics []int
	for i, name := range p.header {
		if strings.Contains(name, "__") && !strings.HasPrefix(name, "device__attribute") {
			metrics = append(metrics, i)
		}
	}
	units := p.unitsRow()
	style, rows := p.style(c, metrics...), kernelRows{}
	for record := range p.records(c, kernel) {
		if field(record, kernel) == "" {
			continue
		}
		r := rows.row(c, field(record, kernel), dimensions(field(record, grid)))
		noteLaunch(r, field(record, id))
		for _, i := range metrics {
			c.addText(r, field(record, i), style, ncuSample(p.header[i], field(units, i)))
		}
	}
}

// unitsRow returns the row under the header, if it names no kernel.
func (p *profile) unitsRow() []string {
	at := cursor{text: p.text}
	at.next()
	if record := splitCSV(at.next(), p.delimiter); field(record, p.column("kernelname")) == "" {
		return record
	}
	return nil
}

func ncuSample(metric, unit string) sample {
	s := sample{metric: metric, unit: unit, better: Info, unscaled: true}
	switch {
	case metric == "Duration", metric == ncuDuration:
		s.better, s.role = Lower, primary
	case strings.HasPrefix(metric, "gpu__time_duration"):
		s.better, s.role = Lower, candidate
	case slices.Contains([]string{"Registers Per Thread", "launch__registers_per_thread"}, metric):
		s.better, s.exact = Lower, true
	}
	return s
}
