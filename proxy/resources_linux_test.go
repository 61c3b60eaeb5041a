package proxy_test

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

// These are as docs/limits.md gives them.
const (
	maxPipes           = 48
	largeBuffersBytes  = 64 << 20
	stalledClientBytes = 48 << 10
)

// foreign is what stalled and broken connections carry, and no other may see.
var foreign = bytes.Repeat([]byte{0xee}, 512<<10)

// troubled gives a cluster that answers Fetch v4 with foreign bytes, later ones with
// noise, and a client.id of "cut" with half a response. answered counts the first kind.
func troubled(t *testing.T) (brokers *scripted, answered *atomic.Int64) {
	brokers, answered = newScripted(t, scriptedOptions{}), &atomic.Int64{}
	response := responseFrame(1, fetched(4, foreign))
	brokers.on(func(c *call) bool {
		_ = c.Conn.(*net.TCPConn).SetWriteBuffer(32 << 10)
		switch {
		case c.clientID == "cut":
			_, _ = c.Write(response[:len(response)/2])
			return c.Close() == nil
		case c.key == kmsg.Fetch && c.req.GetVersion() == 4:
			_, _ = c.Write(response[:1024])
			answered.Add(1)
			_, _ = c.Write(response[1024:])
			return true
		}
		return fetchesNoise(c)
	})
	return brokers, answered
}

func (c *client) neverReads() { c.send(fetch(4)) }

// works checks a write and a fetch that are large enough to splice.
func (c *client) works(brokers *scripted, seed int) {
	c.t.Helper()
	c.ask(produce(1, noise(seed, 400<<10)))
	writes := brokers.seen(kmsg.Produce)
	if !bytes.Equal(writes[len(writes)-1].written(), noise(seed, 400<<10)) {
		c.t.Errorf("write %d arrived changed", seed)
	}
	c.wantNoise(c.send(fetchNoise(seed, 400<<10))[0])
}

// Tests that take every pipe run alone, because the kernel's quota is shared by a user's processes.
func TestMemoryIsCappedWithAThousandStalledClients(t *testing.T) {
	const clients = 1000
	brokers, answered := troubled(t)
	p := startChild(t, brokers)
	before := p.do(childOrder{Collect: true}).Memory
	hugeWrite, hugeFetch := requestFrame(1, "app", produce(1, foreign))[:4096], requestFrame(1, "app", wideFetch(4096))
	copy(hugeWrite, declared(100<<20))
	copy(hugeFetch, declared(8<<20-4))
	stalls := []func(*client){
		(*client).neverReads,
		func(c *client) { c.write(declared(100 << 20)) },
		func(c *client) { c.write(hugeWrite) },
		func(c *client) { c.write(hugeFetch) },
	}
	var stalled []*client
	for i := range clients {
		stalled = append(stalled, p.dial())
		stalls[i%len(stalls)](stalled[i])
	}
	eventually(t, "all have reached the broker", func() bool {
		return answered.Load() == clients/4 && brokers.openConnections() > clients*3/4
	})
	p.dial().works(brokers, 1)
	report := p.do(childOrder{Collect: true})
	used := report.Memory - before
	t.Logf("%d stalled clients take %.1f MiB", clients, float64(used)/(1<<20))
	equal(t, "connections", report.Connections, clients+1)
	equal(t, "under the cap", used < largeBuffersBytes+clients*stalledClientBytes, true)
	for _, c := range stalled {
		c.Close()
	}
	p.awaitConnections(1)
	equal(t, "given back", p.do(childOrder{Collect: true}).Memory < before+8<<20, true)
}

// A routed client has the state of its side connections, but never more than one buffer. One that is left can pin two.
func TestStalledRoutedClientsTakeNoMoreMemoryThanOthersCan(t *testing.T) {
	const clients = 400
	stall := func(inNextRequestToo bool, partitions ...int32) (used uint64, fetchesAtLeader int) {
		l := newLogged(t, scriptedOptions{})
		l.write(100, 0, 1, 2)
		l.change(func() {
			l.padding = 320 << 10
			l.edit = func(c *call, _ *kmsg.FetchResponse) bool { return c.Conn.(*net.TCPConn).SetWriteBuffer(32<<10) == nil }
		})
		p := startChild(t, l.scripted)
		before := p.do(childOrder{Collect: true}).Memory
		for range clients {
			r := p.broker(leader).reading(10, partitions...)
			defer r.Close()
			r.begin()
			_, err := r.Read(make([]byte, 1))
			must(t, err)
			if inNextRequestToo {
				r.write(requestFrame(2, r.id, r.request())[:20])
			}
		}
		return p.do(childOrder{Collect: true}).Memory - before, len(l.fetchesAt(leader))
	}
	most, _ := stall(true, 2)
	for _, inNextRequestToo := range []bool{false, true} {
		routed, fetchesAtLeader := stall(inNextRequestToo, 0, 1)
		t.Logf("%d stalled clients take %d KiB if routed to two brokers, and up to %d KiB if left", clients, routed>>10, most>>10)
		equal(t, "fetches at the leader", fetchesAtLeader, 0)
		equal(t, "no more, and under the cap", routed <= min(most, largeBuffersBytes+clients*stalledClientBytes), true)
	}
}

func TestRequestsInFlightDoNotKeepTheClientsText(t *testing.T) {
	t.Parallel()
	for name, vary := range map[string]func(*client, *kmsg.FetchRequest, string){
		"client.id":   func(c *client, _ *kmsg.FetchRequest, text string) { c.id = text },
		"client.rack": func(_ *client, req *kmsg.FetchRequest, text string) { req.Rack = text },
	} {
		t.Run(name, func(t *testing.T) {
			brokers := newScripted(t, scriptedOptions{})
			p := startChild(t, brokers)
			brokers.on(func(c *call) bool { c.ignore(); return true })
			before, c := p.do(childOrder{Collect: true}).Memory, p.dial()
			var frames []byte
			for i := range 500 {
				req := fetch(16)
				vary(c, req, fmt.Sprint(i, strings.Repeat("x", 30_000)))
				frames = append(frames, requestFrame(1, c.id, req)...)
			}
			_, _ = flood(c, frames, len(frames))
			if after := p.do(childOrder{Collect: true}).Memory; after > before+4<<20 {
				t.Errorf("one connection holds %d MiB", (after-before)>>20)
			}
		})
	}
}

func TestRunningOutOfDescriptorsDegradesAndRecovers(t *testing.T) {
	t.Parallel()
	brokers, _ := troubled(t)
	p := startChild(t, brokers)
	established, waiting := p.dial(), p.dial()
	established.brokers()
	p.awaitConnections(2)
	pipes := p.descriptors("pipe")
	p.do(childOrder{MaxFiles: uint64(p.descriptors("") + 10)})
	var crowd []*client
	for range 30 {
		crowd = append(crowd, p.dial())
	}
	eventually(t, "accepting fails", func() bool { return p.report().Failures[ending.Accept.String()] > 0 })

	established.works(brokers, 1)
	equal(t, "pipes", p.descriptors("pipe"), pipes)
	waiting.send(metadata())
	waiting.wantClosed()
	eventually(t, "the failed dial is counted", func() bool { return p.report().Failures[ending.Unreachable.String()] == 1 })

	for _, c := range crowd {
		c.Close()
	}
	eventually(t, "a new client is served", func() bool {
		c := p.dial()
		defer c.Close()
		c.send(metadata())
		_, err := readFrame(c)
		return err == nil
	})
}

func TestRunningOutOfPipesFallsBackToCopying(t *testing.T) {
	brokers, answered := troubled(t)
	p := startChild(t, brokers)
	pipes := p.descriptors("pipe")
	for range 2 * maxPipes {
		p.dial().neverReads()
	}
	eventually(t, "all are being answered", func() bool { return answered.Load() == 2*maxPipes })
	p.dial().works(brokers, 1)
	if taken := (p.descriptors("pipe") - pipes) / 2; taken == 0 || taken > maxPipes {
		t.Errorf("%d pipes are taken", taken)
	}
}

func TestChurnLeaksNothingAndMixesNoBytes(t *testing.T) {
	t.Parallel()
	brokers, _ := troubled(t)
	p := startChild(t, brokers)
	goroutines, sockets, pipes := p.report().Goroutines, p.descriptors("socket"), p.descriptors("pipe")
	write := requestFrame(1, "app", produce(1, foreign))
	ends := []func(*client){
		func(*client) {},
		func(c *client) { c.brokers() },
		func(c *client) { c.write(foreign[:100]) },
		func(c *client) { c.write(write[:len(write)/2]) },
		func(c *client) { c.neverReads() },
		func(c *client) { c.neverReads(); _, _ = c.Read(make([]byte, 1)) },
		func(c *client) { c.id = "cut"; c.neverReads(); c.rest() },
	}
	steady := p.dial()
	for round := range 20 {
		for _, end := range ends {
			c := p.dial()
			end(c)
			// Every other round ends with a reset.
			must(t, c.Conn.(*net.TCPConn).SetLinger(-(round % 2)))
			c.Close()
		}
		steady.works(brokers, round)
	}
	equal(t, "splice was used", p.descriptors("pipe") > pipes, true)
	steady.Close()
	eventually(t, "goroutines and sockets are as before", func() bool {
		report := p.report()
		return report.Connections == 0 && report.Goroutines <= goroutines && p.descriptors("socket") == sockets
	})
	p.do(childOrder{Stop: true})
	equal(t, "pipes after stopping", p.descriptors("pipe"), pipes)
	equal(t, "sockets after stopping", p.descriptors("socket"), 0)
	eventually(t, "only the main goroutine is left", func() bool { return p.report().Goroutines == 1 })
}
