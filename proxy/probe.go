package proxy

import (
	"context"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// BrokerConn is one connection to one broker. It is not safe for concurrent use.
type BrokerConn interface {
	// Requestor sends each request at the newest version that both sides know. After an error the connection is of no more use.
	kmsg.Requestor
	io.Closer
	// Address gives the broker's host:port.
	Address() string
}

// Probe connects to the first seed that answers, as a Server with cfg would.
func Probe(ctx context.Context, cfg Config) (BrokerConn, error) {
	conn, err := upstream.NewDialer(cfg.withDefaults().upstream(), &wire.Pool{}, topology.New(false)).DialAny(ctx, cfg.Seeds(), nil)
	if err != nil {
		return nil, err
	}
	return conn, nil
}
