package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/org/magpie-action/internal/github/botdb"
	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/internal/testkit/bottest"
	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/report"
)

// atScale times two bots in turn, one with ten times the other's stored runs.
func (b *bench) atScale(t testing.TB) {
	type step struct {
		name   string
		rounds int
		do     func(side, round int) time.Duration
	}
	var (
		rigs [2]*bottest.Rig
		ids  [2][]string
		next [2]func(int) githubtest.Delivery
	)
	for side, n := range []int{b.stored, 10 * b.stored} {
		r := newRig(t)
		rigs[side], ids[side], next[side] = r, fill(t, r.DataDir, n), pushes(r, 1, 0)
		r.Start()
	}
	trial := fmt.Sprintf("%d stored runs, and ten times as many", b.stored)
	for _, s := range []step{
		{"an acknowledgement", 200, func(side, round int) time.Duration {
			defer rigs[side].Settle()
			return timed(func() { rigs[side].Deliver(next[side](round)) })
		}},
		{"a run's page", 200, func(side, round int) time.Duration {
			return timed(func() {
				if status, _ := bottest.Get(rigs[side].Address + "/runs/" + ids[side][round*len(ids[side])/200]); status != http.StatusOK {
					t.Fatalf("a run's page answers %d", status)
				}
			})
		}},
		{"a whole run", 7, func(side, _ int) time.Duration {
			r := rigs[side]
			p := r.Harmless()
			opened := r.Changed(p.Number, "opened")
			return timed(func() {
				r.Tell(opened)
				r.Audit(p)
			})
		}},
	} {
		var times [2][]float64
		for round := range s.rounds {
			for _, side := range []int{round % 2, 1 - round%2} {
				times[side] = append(times[side], s.do(side, round).Seconds())
			}
		}
		few, many := stats.Median(times[0]), stats.Median(times[1])
		ratio := many / few
		b.row(trial, "Median time of "+s.name, fmt.Sprintf("%s, %s: %.2f times", ms(few), ms(many), ratio), "Under 1.5 times", ratio < 1.5)
		trial = ""
	}
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// fill stores finished runs of the stand-in's repository, each with its
// delivery and its report, and returns their ids.
func fill(t testing.TB, dir string, n int) []string {
	s, err := botdb.Open(context.Background(), dir)
	must(t, err)
	defer s.Close()
	rep := &report.Report{SchemaVersion: report.SchemaVersion, Mode: "compare", Cases: []report.Case{{Kernel: "gemm", Verdict: report.Added}}}
	rep.Decide()
	ids := make([]string, n)
	var writes errgroup.Group
	writes.SetLimit(128)
	for i := range ids {
		ids[i] = rand.Text()
		writes.Go(func() error {
			guid := rand.Text()
			if _, err := s.Receive(botdb.Delivery{GUID: guid, Key: guid}); err != nil {
				return err
			}
			run := &botdb.Run{ID: ids[i], Cause: guid, Repo: 1, Lane: fmt.Sprint("1/pull/", 1000+i/4), SHA: fmt.Sprintf("%040x", i), Plan: []byte("{}")}
			return s.Add(run, rep)
		})
	}
	must(t, writes.Wait())
	// GitHub has heard of them all.
	for due, err := s.Due(1000); len(due) > 0 || err != nil; due, err = s.Due(1000) {
		must(t, err)
		for _, task := range due {
			writes.Go(func() error { return s.Done(task) })
		}
		must(t, writes.Wait())
	}
	return ids
}
