package harness

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A FetchFault makes a broker fail one client's fetches while it replicates as usual and stays in the ISR.
type FetchFault struct {
	ClientID   string // any part of it
	Error      *kerr.Error
	Partitions []int32 // nil for all
}

// An ActiveFault is a FetchFault in force.
type ActiveFault struct{ *fetchFault }

type fetchFault struct {
	FetchFault
	hits   atomic.Int64
	lifted atomic.Bool
}

// FailFetches applies a fault until it is lifted.
//
// The tap asks for an offset past the log's end, so the broker itself fails the partition, at once and
// with the bookkeeping of a real error. Only the error code is then changed.
func (b *Broker) FailFetches(fault FetchFault) ActiveFault {
	active := &fetchFault{FetchFault: fault}
	b.faults.mu.Lock()
	defer b.faults.mu.Unlock()
	b.faults.all = append(b.faults.all, active)
	return ActiveFault{active}
}

// Hits counts the partition errors sent so far.
func (f ActiveFault) Hits() int64 { return f.hits.Load() }

// RequireHit fails the test unless the client met the fault.
func (f ActiveFault) RequireHit(t testing.TB) {
	t.Helper()
	if f.Hits() == 0 {
		t.Fatalf("%s never met the %s fault", f.ClientID, f.Error.Message)
	}
}

// Lift ends the fault.
func (f ActiveFault) Lift() { f.lifted.Store(true) }

// DelayFetches holds back each of the broker's Fetch responses, as a busy disk would, until the test ends.
func (b *Broker) DelayFetches(t testing.TB, delay time.Duration) {
	b.fetchDelay.Store(int64(delay))
	t.Cleanup(func() { b.fetchDelay.Store(0) })
}

// DropConnections closes a client's connections from the brokers' side, except those still logging in, and counts them.
func (c *Cluster) DropConnections(clientID string) (dropped int) {
	for _, b := range c.Brokers {
		for _, tap := range b.taps {
			dropped += tap.dropConnections(clientID)
		}
	}
	return dropped
}

// CutLogin lets that many of a client's next logins pass, and closes the connection in the middle of the one after.
func (c *Cluster) CutLogin(clientID string, after int64) {
	passing := new(atomic.Int64)
	passing.Store(after)
	c.loginCuts.Store(clientID, passing)
}

// claimLoginCut counts a login, and reports whether it is the one to cut.
func (c *Cluster) claimLoginCut(clientID string) bool {
	passing, found := c.loginCuts.Load(clientID)
	return found && passing.(*atomic.Int64).Add(-1) == -1
}

// LimitReads sets a client's consumer_byte_rate, which each broker counts for itself.
func (c *Cluster) LimitReads(t testing.TB, clientID string, bytesPerSecond float64) {
	t.Helper()
	altered, err := c.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &clientID}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: bytesPerSecond}},
	}})
	Must(t, "setting a quota", err)
	Must(t, "setting a quota", altered[0].Err)
}

// CutReplication stops the broker from fetching, or lets it again. It stays up and serves what it has,
// and leaves each ISR after replica.lag.time.max.ms. The cluster needs TapReplication.
func (b *Broker) CutReplication(cut bool) { b.cutOff.Store(cut) }

// DelayReplication holds back each answer that the broker gets as a follower, until the test ends.
// It stays in the ISR, and learns every high watermark at least that late. The cluster needs TapReplication.
func (b *Broker) DelayReplication(t testing.TB, delay time.Duration) {
	b.replicationDelay.Store(int64(delay))
	t.Cleanup(func() { b.replicationDelay.Store(0) })
}

// follower returns the broker that replicates under this client.id, or nil.
func (c *Cluster) follower(clientID string) *Broker {
	for _, b := range c.Brokers {
		if strings.Contains(clientID, fmt.Sprintf("broker-%d-fetcher", b.ID)) {
			return b
		}
	}
	return nil
}

type fetchFaults struct {
	mu  sync.Mutex
	all []*fetchFault
}

func (fs *fetchFaults) find(clientID string) *fetchFault {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.all {
		if !f.lifted.Load() && strings.Contains(clientID, f.ClientID) {
			return f
		}
	}
	return nil
}

func (f *fetchFault) covers(partition int32) bool {
	return f != nil && (f.Partitions == nil || slices.Contains(f.Partitions, partition))
}

// editRequest is also called on a nil fault, for the first request after one was lifted.
func (f *fetchFault) editRequest(frame, afterHeader []byte, version int16, changed bool) []byte {
	request := &kmsg.FetchRequest{Version: version}
	return recode(frame, afterHeader, request, func() {
		// A session remembers offsets that a request leaves out. A wrong epoch makes the client send them all.
		if changed && request.SessionEpoch > 0 {
			request.SessionEpoch += 1000
		}
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				if p := &topic.Partitions[i]; f.covers(p.Partition) {
					p.FetchOffset, p.LastFetchedEpoch = 1<<50, -1
				}
			}
		}
	})
}

func (f *fetchFault) editResponse(frame, afterHeader []byte, version int16) []byte {
	response := &kmsg.FetchResponse{Version: version}
	return recode(frame, afterHeader, response, func() {
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				if p := &topic.Partitions[i]; f.covers(p.Partition) && p.ErrorCode == kerr.OffsetOutOfRange.Code {
					p.ErrorCode = f.Error.Code
					f.hits.Add(1)
				}
			}
		}
	})
}

type message interface {
	IsFlexible() bool
	ReadFrom([]byte) error
	AppendTo([]byte) []byte
}

// recode decodes a frame's body into m, lets edit change it, and encodes the frame again.
func recode(frame, afterHeader []byte, m message, edit func()) []byte {
	body := kbin.Reader{Src: afterHeader}
	if m.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	if m.ReadFrom(body.Src) != nil {
		return frame
	}
	edit()
	recoded := m.AppendTo(slices.Clone(frame[:len(frame)-len(body.Src)]))
	binary.BigEndian.PutUint32(recoded, uint32(len(recoded)-4))
	return recoded
}
