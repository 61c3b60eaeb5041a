package clients

import (
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// transactionsLeave checks that a producer finds its transaction coordinator's own address in bypass.
func (s site) transactionsLeave(t *testing.T, lib library) {
	s.awaitRoom(t)
	proxy := harness.StartProxy(t, harness.ProxyOptions{
		Flags: []string{"--upstream", s.Bootstrap(), "--shutdown-delay", "0s"}, Config: "mode: steer\n",
	})
	producer := harness.NewClient(proxy.Bootstrap(), zone, s.newTopic(t))
	producer.TransactionalID = harness.NewName("transaction")
	feed := harness.Produce(t, lib, producer, evenly())
	feed.AwaitProgress(t, 30)

	proxy.Reconfigure(t, "mode: bypass\n")
	proxy.AwaitSafeToStop(t)
	harness.Must(t, "stopping the proxy", proxy.Stop())
	feed.AwaitProgress(t, 30)
	feed.Stop(t)
	consumer := harness.NewClient(s.Bootstrap(), zone, producer.Topic)
	consumer.ReadCommitted = true
	feed.Verify(t, harness.Consume(t, harness.FranzGo{}, consumer))
}
