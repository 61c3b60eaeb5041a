package stats

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// firstBound doubles with each bucket. The last has no bound.
	firstBound = 250 * time.Microsecond
	numBuckets = 18
)

// Histogram counts durations.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// UpTo counts those that are no longer than each bound.
	UpTo map[time.Duration]uint64
}

type histogram struct {
	buckets [numBuckets]atomic.Uint64
	sum     atomic.Int64
}

func (h *histogram) observe(d time.Duration) {
	h.buckets[min(bits.Len64(uint64(max(d-1, 0)/firstBound)), numBuckets-1)].Add(1)
	h.sum.Add(int64(d))
}

func (h *histogram) read() Histogram {
	read := Histogram{Sum: time.Duration(h.sum.Load()), UpTo: map[time.Duration]uint64{}}
	for i := range h.buckets {
		read.Count += h.buckets[i].Load()
		if i < numBuckets-1 {
			read.UpTo[firstBound<<i] = read.Count
		}
	}
	return read
}
