package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// The page shows rates over a window, so that a fix shows within minutes, and
// an old fault does not linger.
const (
	sampleInterval = 10 * time.Second
	rateWindow     = 10 * time.Minute
)

type sample struct {
	at time.Time
	proxy.Snapshot
}

// history keeps the snapshots of the last rateWindow.
type history struct {
	mu      sync.Mutex
	samples []sample
}

func (h *history) follow(ctx context.Context, source Source) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.add(sample{time.Now(), source.Snapshot()})
		}
	}
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Names keep their own rates.
	s.By = nil
	h.samples = append(slices.DeleteFunc(h.samples, func(old sample) bool { return s.at.Sub(old.at) > rateWindow }), s)
}

// before gives the samples of the window that ends with now, oldest first.
// There is always one, since a proxy starts with every counter at zero.
func (h *history) before(now sample) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	samples := slices.DeleteFunc(slices.Clone(h.samples), func(s sample) bool { return !s.at.Before(now.at) })
	if len(samples) == 0 || now.at.Sub(now.Started) <= rateWindow {
		samples = slices.Insert(samples, 0, sample{at: now.Started})
	}
	return samples
}
