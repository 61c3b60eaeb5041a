package proxy_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

func TestBrokerThatJoinsOnATakenPortGetsAnother(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1}})
	running := brokers.front().warm()
	running.bootstrap().brokers()
	brokers.add(6)
	for _, f := range []*fixture{running, brokers.front()} {
		equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19000", "proxy.test:19001", "proxy.test:19003")
		equal(t, "old node", f.dial(19001).reaches(brokers), 1)
		equal(t, "new node", f.dial(19003).reaches(brokers), 6)
		must(t, f.Ready())
		f.wantNoFailure()
	}
}

func TestPortsStayWhileABrokerIsDown(t *testing.T) {
	t.Parallel()
	brokers, gate := newScripted(t, scriptedOptions{ids: []int32{0, 1, 6}}), newDialGate()
	f := brokers.front(gate.install).warm()
	gate.kill(brokers, 1)
	equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19000", "proxy.test:19003")
	c := f.dial(19001)
	c.send(produce(0, nil))
	c.wantClosed()
	equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
}

func TestClientIsNotLedToAnotherBrokerByAPortThatMoved(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 6}})
	f := brokers.front()
	equal(t, "before", f.bootstrap().brokers()[1], "proxy.test:19001")
	brokers.add(1)
	other := f.bootstrap()
	other.id = "other"
	other.brokers()

	c := f.dial(19001)
	c.send(produce(0, nil))
	c.wantClosed()
	f.wantCloses(ending.PortMoved, 1)
	equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
	equal(t, "after", f.bootstrap().brokers()[1], "proxy.test:19003")
	equal(t, "node", f.dial(19001).reaches(brokers), 1)
}

func TestCoordinatorsPortIsRightOnAColdProxy(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1, 6}, sasl: true})
	brokers.on(answering(kmsg.FindCoordinator.Int16(), &kmsg.FindCoordinatorResponse{NodeID: 6, Host: "real", Port: 9092}))
	found := brokers.front().bootstrap().login(1, goodToken).ask(requestAt(kmsg.FindCoordinator, 2))
	equal(t, "port", found.(*kmsg.FindCoordinatorResponse).Port, 19003)
}

func TestMoreBrokersThanPortsIsNamed(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1, 2, 3, 4, 5}})
	f := brokers.front().warm()
	wantError(t, f.Ready(), "6 brokers and only 5 broker-ports (19000-19004), so brokers [5] have no port")
	equal(t, "the last broker", f.bootstrap().brokers()[5], "proxy.test:0")
	f.wantFailure(ending.PortCollision, "no room for broker 5")
	equal(t, "node", f.broker(0).reaches(brokers), 0)
}
