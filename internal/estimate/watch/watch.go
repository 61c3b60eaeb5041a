// Package watch samples a cluster's offsets, log sizes and groups for a while,
// and tells how fast each partition is written and read. It changes nothing
// there, and fetches no record.
//
//	window, err := watch.Run(ctx, watch.Options{Brokers: brokers, Dial: dial, Duration: time.Minute, Timeout: timeout})
//
// Each broker is asked about what it leads or coordinates. So one that is down
// or refuses costs only its own part, and no FindCoordinator is needed, which
// would create the offsets topic on a cluster that has none.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/check"
)

const (
	// steps are enough to time a group's commits, which come every 5 s by default, within a minute.
	steps                     = 30
	shortestStep, longestStep = 100 * time.Millisecond, 10 * time.Second
	// describeEvery rounds, the groups' members are asked for again.
	describeEvery = 5
)

// Options configure Run.
type Options struct {
	// Brokers are those to start from.
	Brokers []check.Broker
	Dial    func(ctx context.Context, address string) (check.Conn, error)
	// Timeout bounds one broker's answers in one round.
	Duration, Timeout time.Duration
}

// Window is what was seen from the first sample to the last.
type Window struct {
	Length time.Duration
	// Racks has every broker that was listed at some time.
	Racks    map[int32]string
	Selector Selector
	Topics   map[string]*Topic
	Groups   map[string]*Group
	Gaps     []Gap
}

type watcher struct {
	Options
	window     Window
	brokers    map[int32]*broker
	topicsByID map[[16]byte]*Topic
	glanceTook time.Duration

	// mu guards what the brokers' goroutines share: these, and the window's groups.
	mu          sync.Mutex
	gaps        gaps
	layoutStale bool
}

// Run watches for the duration. If ctx ends sooner, it gives what it has seen by then.
func Run(ctx context.Context, opts Options) (*Window, error) {
	w := &watcher{
		Options: opts, brokers: map[int32]*broker{}, topicsByID: map[[16]byte]*Topic{}, gaps: gaps{},
		window: Window{Racks: map[int32]string{}, Topics: map[string]*Topic{}, Groups: map[string]*Group{}},
	}
	w.setBrokers(opts.Brokers)
	defer w.setBrokers(nil)
	if err := w.readLayout(ctx); err != nil {
		return nil, err
	}
	w.readSelector(ctx)
	w.sample(ctx)
	if w.window.Length == 0 {
		return nil, errors.New("interrupted before the second sample, so there is no rate to give")
	}
	w.noteUnmeasured()
	w.window.Gaps = w.gaps.list()
	return &w.window, nil
}

func (w *watcher) sample(ctx context.Context) {
	step := min(max(w.Duration/steps, shortestStep), longestStep)
	first := time.Now()
	for round, elapsed := 0, time.Duration(0); ; round++ {
		last := elapsed >= w.Duration
		if !w.round(ctx, last || round%describeEvery == 0) {
			return
		}
		if w.window.Length = elapsed; last {
			return
		}
		// A slow cluster rests for as long as it worked, and no round runs into the last.
		took := time.Since(first) - elapsed
		next := elapsed + max(step, 2*took)
		if next+max(step/2, took) > w.Duration {
			next = w.Duration
		}
		if w.glanceUntil(ctx, first.Add(next)); !sleep(ctx, time.Until(first.Add(next))) {
			return
		}
		elapsed = time.Since(first)
	}
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// round reports whether it ran to its end.
func (w *watcher) round(ctx context.Context, describe bool) bool {
	if w.layoutStale {
		if err := w.readLayout(ctx); err != nil {
			w.failed(ctx, "leaders that moved may not have been followed", err)
		}
	}
	w.onEachBroker(ctx, func(ctx context.Context, b *broker) {
		w.sampleLogs(ctx, b, b.leads)
		b.busiest = busiest(b.leads)
	})
	// Commits are held against the ends, which other brokers have just given.
	w.onEachBroker(ctx, func(ctx context.Context, b *broker) {
		if b.silent {
			return
		}
		if describe || !b.groupsKnown {
			w.readGroups(ctx, b)
		}
		w.sampleCommits(ctx, b)
	})
	return ctx.Err() == nil
}

func (w *watcher) onEachBroker(ctx context.Context, ask func(context.Context, *broker)) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, b := range w.brokers {
		asking.Go(func() { ask(ctx, b) })
	}
	asking.Wait()
}
