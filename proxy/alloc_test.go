//go:build !race

// The race detector makes sync.Pool drop buffers at random.

package proxy_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
)

// repeats answers all of a connection's requests with this key alike, and allocates only for others.
func (s *scripted) repeats(key kmsg.Key, respond func(*call) []byte, otherwise func(*call) bool) {
	s.on(func(c *call) bool {
		if c.key != key {
			return otherwise(c)
		}
		space, response := make([]byte, 2<<20), slices.Clone(respond(c))
		for frame := c.frame; ; {
			if kmsg.Key(binary.BigEndian.Uint16(frame[4:])) == key {
				copy(response[4:8], frame[8:12]) // the correlation id
				_, _ = c.Write(response)
			} else {
				s.answer(c.parse(frame))
			}
			if _, err := io.ReadFull(c.in, space[:4]); err != nil {
				return true
			}
			frame = space[:4+binary.BigEndian.Uint32(space)]
			_, _ = io.ReadFull(c.in, frame[4:])
		}
	})
}

func wantNoAllocation(t *testing.T, brokers *scripted, c *client, req kmsg.Request, resp kmsg.Response) {
	request, response := requestFrame(1, c.id, req), responseFrame(1, resp)
	brokers.repeats(kmsg.Key(req.Key()), func(*call) []byte { return response }, func(*call) bool { return false })
	wantNoAllocationFor(t, c, request)
}

func wantNoAllocationFor(t *testing.T, c *client, request []byte) {
	got := make([]byte, 4<<20)
	// Each run is long enough to take in what is done for only some requests.
	run := func() {
		for range 16 {
			if _, err := c.Write(request); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(c, got[:4]); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(c, got[:binary.BigEndian.Uint32(got)]); err != nil {
				t.Fatal(err)
			}
		}
	}
	// The average drops fractions, and so what housekeeping does a few times a second.
	allocations := testing.AllocsPerRun(10, run)
	// A refresh, every few seconds, may fall in one measurement but not in all.
	for tries := 0; allocations > 0 && tries < 3; tries++ {
		allocations = testing.AllocsPerRun(10, run)
	}
	equal(t, "allocations in 16 requests", allocations, 0)
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		options  []option
		node     int32
		clientID string
	}{
		"leader in another zone": {nil, 0, "app"},
		"follower in the zone":   {nil, 1, "app"},
		"tagged":                 {[]option{backend(t, "automq")}, 0, "automq_az=az2&app"},
		"tag written":            {[]option{backend(t, "automq")}, 1, "app"},
		"portable":               {[]option{opaque}, 1, "app"},
	} {
		for _, size := range []int{200, 1 << 20} {
			run := func(req kmsg.Request, resp kmsg.Response) {
				t.Run(fmt.Sprintf("%s/%s v%d of %d", name, kmsg.NameForKey(req.Key()), req.GetVersion(), size), func(t *testing.T) {
					brokers, f := setup(t, append(test.options, inZone("az2"))...)
					c := f.consumer(test.node)
					c.id = test.clientID
					wantNoAllocation(t, brokers, c, req, resp)
					if name == "leader in another zone" && req.Key() == kmsg.Fetch.Int16() {
						equal(t, "was steered", f.Snapshot().Events[stats.Hint.String()] > 0, true)
					}
				})
			}
			run(produce(-1, noise(1, size)), &kmsg.ProduceResponse{Version: 11, Topics: []kmsg.ProduceResponseTopic{{
				Topic: topicName, Partitions: []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()},
			}}})
			for _, version := range []int16{12, 17} {
				req := fetch(version)
				req.Rack = "az3"
				run(req, fetched(version, noise(1, size)))
			}
		}
	}
}

func TestRoutedReadsAllocateNothing(t *testing.T) {
	for name, partitions := range map[string][]int32{"one source": {0, 3}, "two sources": {0, 1, 3}} {
		for _, size := range []int{200, 1 << 20} {
			for _, version := range []int16{4, 10, 17} {
				t.Run(fmt.Sprintf("%s/v%d of %d", name, version, size), func(t *testing.T) {
					l, f := routedSetup(t, 1)
					l.change(func() { l.padding = size })
					l.repeats(kmsg.Fetch, func(c *call) []byte {
						resp, _ := l.poll(c.node, c.req.(*kmsg.FetchRequest))
						resp.Version = c.req.GetVersion()
						return responseFrame(0, resp)
					}, l.handle)
					r := f.broker(leader).reading(version, partitions...)
					wantNoAllocationFor(t, r.client, requestFrame(1, r.id, r.request()))
					equal(t, "fetches at the leader", len(l.fetchesAt(leader)), 0)
				})
			}
		}
	}
}
