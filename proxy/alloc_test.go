//go:build !race

// The race detector makes sync.Pool drop buffers at random.

package proxy_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
)

// repeats answers all requests with this key alike, and allocates only for others.
func (s *scripted) repeats(key kmsg.Key, response []byte) {
	s.on(func(c *call) bool {
		if c.key != key {
			return false
		}
		space := make([]byte, 2<<20)
		for frame := c.frame; ; {
			if kmsg.Key(binary.BigEndian.Uint16(frame[4:])) == key {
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
	brokers.repeats(kmsg.Key(req.Key()), response)
	got := make([]byte, len(response))
	// Each run is long enough to take in what is done for only some requests.
	run := func() {
		for range 16 {
			if _, err := c.Write(request); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(c, got); err != nil {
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
