package target

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

const (
	loopback = "127.0.0.1"
	// Below Linux's ephemeral range, so that no outgoing connection takes one.
	firstPort, lastPort = 22000, 32000
)

// ports are a proxy's: bootstrap, HTTP, then one for each broker.
type ports struct{ first, brokers int }

func (p ports) addr(i int) string   { return fmt.Sprintf("%s:%d", loopback, p.first+i) }
func (p ports) bootstrap() string   { return p.addr(0) }
func (p ports) http() string        { return p.addr(1) }
func (p ports) broker(i int) string { return p.addr(2 + i) }
func (p ports) brokerRange() string { return fmt.Sprintf("%d-%d", p.first+2, p.first+1+p.brokers) }

// freePorts picks anew each time, so that one sample's TIME_WAIT sockets do not slow the next.
func freePorts(brokers int) (ports, error) {
	for range 100 {
		if p := (ports{firstPort + rand.IntN(lastPort-firstPort), brokers}); p.free() {
			return p, nil
		}
	}
	return ports{}, errors.New("no free ports on loopback")
}

func (p ports) free() bool {
	for i := range 2 + p.brokers {
		listener, err := net.Listen("tcp", p.addr(i))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}
