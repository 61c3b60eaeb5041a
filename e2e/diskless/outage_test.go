package diskless

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// stoppedZone does not hold the controller.
const stoppedZone = harness.ZoneC

func (b backend) stopZone(t *testing.T, zone harness.Zone) {
	for _, broker := range b.Brokers {
		if broker.Zone == zone {
			broker.Stop(t)
			broker.AwaitListed(t, false)
		}
	}
}

func (b backend) startZone(t *testing.T, zone harness.Zone) {
	for _, broker := range b.Brokers {
		if broker.Zone == zone {
			broker.Start(t)
		}
	}
}

// A witness starts its clients before an outage, and is told when the zone has stopped and when it is back.
type witness func(t *testing.T) (stopped, returned func())

// outage stops a zone's brokers in good order and starts them again, once for all the witnesses.
func (b backend) outage(t *testing.T, witnesses ...witness) {
	var onStop, onReturn []func()
	for _, w := range witnesses {
		stopped, returned := w(t)
		onStop, onReturn = append(onStop, stopped), append(onReturn, returned)
	}
	b.stopZone(t, stoppedZone)
	for _, stopped := range onStop {
		stopped()
	}
	b.startZone(t, stoppedZone)
	for _, returned := range onReturn {
		returned()
	}
}

func (b backend) producersComeHome(t *testing.T) (stopped, returned func()) {
	steer := config{mode: "steer"}
	r, topic := via(b.startProxy(t, steer).Bootstrap()), b.newTopic(t)
	var writers []writer
	var flows []flow
	for _, l := range libraries(t) {
		w := b.write(t, l, r.client(l, stoppedZone, topic), keyedFeed())
		writers, flows = append(writers, w), append(flows, w.flow)
	}
	blind := b.startBlind(t, r, nil, stoppedZone)
	awaitProgress(t, append(blind.writers, writers...)...)

	var whileAway mark
	stopped = func() {
		// By then each has found the other zones, and has no more reason to ask for Metadata.
		awaitProgress(t, writers...)
		time.Sleep(steadyWindow() / 2)
		whileAway = blind.mark()
	}
	return stopped, func() {
		back := time.Now()
		t.Run("producers come home", func(t *testing.T) {
			checkArrival(t, flows, steer, back, 30*time.Second)
			stored := b.audit(t, topic)
			for _, w := range writers {
				w.AwaitDelivery(t, harness.Patience, stored)
			}
			blind.checkNoneLostSince(t, whileAway)
		})
	}
}

// emptyIDKeepsItsLeaders covers kafka-go's Writer, whose client.id is empty by default. It fails a write to a
// partition with no leader, so AutoMQ shows such a client the next leader early.
func (b backend) emptyIDKeepsItsLeaders(t *testing.T) (stopped, returned func()) {
	// Both ways have one seed: kafka-go asks only that for Metadata, and misses a refresh if it stops.
	seed, topic := b.In(harness.ZoneA).Address(), b.newTopic(t)
	proxy := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", seed, "--backend", b.name}, Config: config{mode: "steer"}.String()})
	proxied, direct := named("", proxy.Bootstrap(), harness.ZoneA, topic), named("", seed, harness.ZoneA, topic)
	b.checkLeadersIn(t, harness.ZoneA, proxied)
	other := direct
	other.ID = harness.NewName("client")
	gapsProxied, gapsDirect, gapsOther := watchForGaps(t, proxied), watchForGaps(t, direct), watchForGaps(t, other)

	var failedProxied, failedDirect atomic.Int64
	var writers []writer
	for range 6 {
		for failed, c := range map[*atomic.Int64]harness.Client{&failedProxied: proxied, &failedDirect: direct} {
			writers = append(writers, b.write(t, harness.KafkaGo{OnError: func(err error) { failed.Add(1); t.Log(c.Bootstrap, err) }}, c, harness.FeedOptions{}))
		}
	}
	awaitProgress(t, writers...)
	return func() {
		t.Run("an empty client.id keeps its leaders", func(t *testing.T) {
			awaitProgress(t, writers...)
			got, control, anyOther := gapsProxied(), gapsDirect(), gapsOther()
			t.Logf("answers with no leader: %d, directly %d, and for another id %d", got, control, anyOther)
			t.Logf("writes that kafka-go failed: %d, and directly %d", failedProxied.Load(), failedDirect.Load())
			if anyOther == 0 {
				t.Error("no partition was seen between two leaders, so nothing was tested")
			}
			if got > control || failedProxied.Load() > failedDirect.Load() {
				t.Error("an empty client.id fares worse through the proxy")
			}
		})
	}, func() {}
}

// watchForGaps asks for Metadata until stop is called, which counts the partitions shown with no leader.
func watchForGaps(t *testing.T, c harness.Client) (stop func() int) {
	broker := c.Connect(t).SeedBrokers()[0]
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	gaps := 0
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			// The connection may be to the broker that stops, and is then made again.
			if metadata, err := metadataRequest(c.Topic).RequestWith(ctx, broker); err == nil {
				for _, p := range metadata.Topics[0].Partitions {
					if p.ErrorCode == kerr.LeaderNotAvailable.Code {
						gaps++
					}
				}
			}
		}
	})
	return func() int {
		cancel()
		watching.Wait()
		return gaps
	}
}
