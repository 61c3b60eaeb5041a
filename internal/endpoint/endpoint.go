package endpoint

import (
	"cmp"
	"strconv"
)

type kind uint8

const (
	anyBroker kind = iota
	byPort
	byID
	byAddress
)

// Endpoint is what the address that a client dialled says of the broker it wants.
type Endpoint struct {
	kind kind
	// number is a port or a node id.
	number  int32
	address string
}

// Bootstrap leads to any broker.
var Bootstrap = Endpoint{}

// Mapped reports whether the endpoint names its broker's address, which then needs no list of brokers.
func (e Endpoint) Mapped() bool { return e.kind == byAddress }

func (e Endpoint) String() string {
	if e.kind == byPort {
		return "port " + strconv.Itoa(int(e.number))
	}
	return cmp.Or(e.address, "node id "+strconv.Itoa(int(e.number)))
}
