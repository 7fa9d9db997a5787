package main

// This file sums up what a device did: what took its time, and between which events it had nothing to do.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

// An event is a run of a program, a kernel or a copy.
type event struct {
	name       string
	start, end time.Duration
}

// A tally adds up the spans of time that have one name.
type tally struct {
	count int
	total time.Duration
}

// A timeline sums up events, which may overlap.
type timeline struct {
	length time.Duration    // from the first start to the last end
	idle   time.Duration    // with no event under way
	events map[string]tally // by name
	gaps   map[string]tally // by the names of the events before and after
}

func newTimeline(events []event) timeline {
	events = slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.start, b.start) })
	t := timeline{events: map[string]tally{}, gaps: map[string]tally{}}
	add := func(tallies map[string]tally, name string, span time.Duration) {
		tallies[name] = tally{count: tallies[name].count + 1, total: tallies[name].total + span}
	}
	latest := events[0] // of those so far, the one that ends last
	for _, e := range events {
		add(t.events, e.name, e.end-e.start)
		gap := e.start - latest.end
		if gap > 0 {
			t.idle += gap
			add(t.gaps, fmt.Sprintf("after %.60s | before %.60s", latest.name, e.name), gap)
		}
		if e.end > latest.end {
			latest = e
		}
	}
	t.length = latest.end - events[0].start
	return t
}

func printTimeline(w io.Writer, events []event) error {
	const (
		shownEvents = 30
		shownGaps   = 10
	)
	if len(events) == 0 {
		return errors.New("nothing was recorded on the device")
	}
	t := newTimeline(events)
	fmt.Fprintf(w, "%d runs in %.1f ms, and the device was idle for %.1f%% of that\n",
		len(events), milliseconds(t.length), 100*t.shareOf(t.idle))
	t.printLargest(w, "Busy with", t.events, shownEvents)
	t.printLargest(w, "Idle", t.gaps, shownGaps)
	return nil
}

func (t timeline) printLargest(w io.Writer, heading string, tallies map[string]tally, shown int) {
	names := slices.SortedFunc(maps.Keys(tallies), func(a, b string) int {
		return cmp.Or(cmp.Compare(tallies[b].total, tallies[a].total), cmp.Compare(a, b))
	})
	fmt.Fprintf(w, "%7s %10s %7s %10s  %s\n", "Share", "ms", "Times", "µs each", heading)
	for _, name := range names[:min(shown, len(names))] {
		sum := tallies[name]
		fmt.Fprintf(w, "%6.1f%% %10.2f %7d %10.1f  %.140s\n", 100*t.shareOf(sum.total),
			milliseconds(sum.total), sum.count, 1000*milliseconds(sum.total)/float64(sum.count), name)
	}
}

func (t timeline) shareOf(span time.Duration) float64 { return span.Seconds() / t.length.Seconds() }

func milliseconds(span time.Duration) float64 { return 1000 * span.Seconds() }
