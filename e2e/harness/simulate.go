package harness

import (
	"net"
	"sync"
	"testing"
)

// A Simulator plays one broker on the listener, behind that broker's tap, until stop returns.
// It is called again each time that the broker starts. Such a broker can be stopped, but not killed or paused.
type Simulator func(b *Broker, listener net.Listener) (stop func())

func (b *Broker) simulate(t testing.TB) {
	t.Helper()
	address := hostPort(b.place.Host, clientPort)
	listener, err := net.Listen("tcp4", address)
	Must(t, "starting a simulated broker", err)
	b.taps = append(b.taps, startTap(t, b, b.Address(), address))
	b.stopSimulated = sync.OnceFunc(b.cluster.options.Simulate(b, listener))
	b.cluster.owner.Cleanup(b.stopSimulated)
}
