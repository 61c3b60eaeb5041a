package watch

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Compaction shows only as a log that shrinks. If it frees less than a step writes, it
// passes for smaller records. So the busiest logs are glanced at between rounds too.
const (
	glanceEvery    = 200 * time.Millisecond
	glancedPerNode = 200
)

func (w *watcher) glanceUntil(ctx context.Context, deadline time.Time) {
	for {
		rest := max(glanceEvery, 4*w.glanceTook)
		if time.Until(deadline) < rest+w.glanceTook {
			// One slow answer must not end the glances for good.
			w.glanceTook -= w.glanceTook / 4
			return
		}
		if !sleep(ctx, rest) {
			return
		}
		began := time.Now()
		w.onEachBroker(ctx, func(ctx context.Context, b *broker) {
			if !b.silent && !b.sizesRefused {
				w.sampleLogs(ctx, b, b.busiest)
			}
		})
		w.glanceTook = time.Since(began)
	}
}

// busiest keeps the partitions' order. Until one has a rate, it may be any.
func busiest(partitions []*Partition) []*Partition {
	ranked := slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool { return p.Log.elapsed > 0 && p.Log.records == 0 })
	slices.SortFunc(ranked, func(a, b *Partition) int { return cmp.Compare(b.Log.records, a.Log.records) })
	chosen := map[*Partition]bool{}
	for _, p := range ranked[:min(len(ranked), glancedPerNode)] {
		chosen[p] = true
	}
	return slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool { return !chosen[p] })
}
