package admin

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/check"
)

// The brokers are known soon after the start, and change seldom from then on.
const firstLookAfter, lookEvery = 250 * time.Millisecond, 30 * time.Second

// Warn logs each finding of the running proxy when it appears, until ctx ends.
func (s *Server) Warn(ctx context.Context) {
	var logged []check.Finding
	for wait := firstLookAfter; ; wait = min(2*wait, lookEvery) {
		logged = s.logFindings(logged, time.Now())
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (s *Server) logFindings(logged []check.Finding, now time.Time) []check.Finding {
	current := check.Running(s.opts.Setup, new(s.source.Snapshot()), now)
	for _, f := range current {
		if !slices.Contains(logged, f) {
			s.opts.Logger.Warn(string(f.Code), zap.String("problem", f.Problem), zap.String("fix", f.Fix))
		}
	}
	return current
}
