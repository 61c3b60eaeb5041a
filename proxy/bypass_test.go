package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
)

func (f *fixture) bypass() {
	f.t.Helper()
	must(f.t, f.Reload(proxy.Settings{Policy: routing.Policy{Mode: routing.Bypass}}))
}

func TestBypassMakesLibrdkafkaForgetItsCoordinator(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	brokers.on(answering(kmsg.FindCoordinator.Int16(), &kmsg.FindCoordinatorResponse{Host: "real", Port: 9092}))
	coordinator, other := f.broker(0).as(librdkafka), f.broker(1).as(librdkafka)
	equal(t, "heartbeat", coordinator.heartbeat(), 0)
	f.bypass()
	equal(t, "heartbeat in bypass", coordinator.heartbeat(), kerr.NotCoordinator.Code)
	equal(t, "the next, which keeps its session", coordinator.heartbeat(), 0)
	find := func() *kmsg.FindCoordinatorResponse {
		return other.ask(requestAt(kmsg.FindCoordinator, 2)).(*kmsg.FindCoordinatorResponse)
	}
	equal(t, "first lookup", find().ErrorCode, kerr.CoordinatorNotAvailable.Code)
	equal(t, "second lookup", find().Host, "real")
}

func TestBypassRefusesAMemberThatDialsItsCoordinatorAgain(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	c := f.broker(0)
	c.heartbeat()
	f.bypass()
	equal(t, "heartbeat before the close", c.heartbeat(), 0)
	f.advance(3 * time.Second)
	c.wantClosed()
	f.wantCloses(ending.Bypass, 1)

	c = f.broker(0)
	equal(t, "commit on its return", c.commit(), 0)
	equal(t, "heartbeat on its return", c.heartbeat(), 0)
	f.advance(proxy.SafeToStopAfter)
	equal(t, "heartbeat once it has stayed", c.heartbeat(), kerr.NotCoordinator.Code)
	equal(t, "commit once it has stayed", c.commit(), kerr.NotCoordinator.Code)
	equal(t, "the retry", c.commit(), 0)
	equal(t, "commits at the broker", len(brokers.seen(kmsg.OffsetCommit)), 2)
}

func TestBypassFailsAFetchOfAConsumerThatOnlyDialsAgain(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	f.bypass()
	c := f.broker(0)
	c.fetch(fetch(11))
	f.advance(3 * time.Second)
	c.send(fetch(11))
	f.advanceDuring(c.wantClosed)
	equal(t, "fetches at the broker", len(brokers.seen(kmsg.Fetch)), 1)
	f.wantCloses(ending.Bypass, 1)
}

func TestBypassRefusesTheStartOfOneTransactionOfLibrdkafka(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c := f.broker(0).as(librdkafka)
	f.bypass()
	req := &kmsg.AddPartitionsToTxnRequest{Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topicName, Partitions: []int32{3}}}}
	got := c.ask(req).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0]
	equal(t, "partition", got.Partition, 3)
	equal(t, "error", got.ErrorCode, kerr.NotCoordinator.Code)
}

func TestProxyIsSafeToStopOnceNobodyUsesIt(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	safeAfterAWhile := func() bool {
		f.advance(proxy.SafeToStopAfter + relay.TickEvery)
		return f.Snapshot().SafeToStop
	}
	equal(t, "while steering", safeAfterAWhile(), false)
	f.bootstrap().brokers()
	member, healthCheck := f.broker(0).as(librdkafka), f.broker(1)
	defer healthCheck.Close()
	member.heartbeat()
	f.bypass()
	equal(t, "with a member left", safeAfterAWhile(), false)
	equal(t, "connections left", f.Snapshot().BrokerConnections, 1)
	member.Close()
	f.awaitConnections(2)
	equal(t, "with only idle connections", safeAfterAWhile(), true)
	eventually(t, "the log says so", func() bool { return f.logs.FilterMessageSnippet("safe to stop").Len() == 1 })
	f.bootstrap().brokers()
	f.advance(relay.TickEvery)
	equal(t, "after a new client", f.Snapshot().SafeToStop, false)
}

func TestBypassRefusesADialOfABlindProducerThatWouldNeverAsk(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	c := f.broker(0).as(software{"kgo", "v1.22.5"})
	c.send(produce(0, nil))
	brokers.last(kmsg.Produce)
	must(t, f.Reload(proxy.Settings{Policy: routing.Policy{Mode: routing.Bypass}}))
	f.advance(3 * time.Second)
	c.wantClosed()
	f.broker(0).wantReset()
	f.broker(0).wantRefusedGreeting()
}
