package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// failureLasts is how long an address that failed is tried last.
	failureLasts = 30 * time.Second
	// maxAttempts keeps one client from waiting on every broker of a large cluster.
	maxAttempts = 8
	// maxDecodedResponse fits Metadata for some five million partitions.
	maxDecodedResponse = 256 << 20
)

// dialer opens broker connections, and knows which addresses are worth trying.
type dialer struct {
	cfg           *Config
	pool          *wire.Pool
	topology      *routing.Topology
	heldResponses wire.Budget

	mu     sync.Mutex
	turn   int
	failed map[string]time.Time
}

func newDialer(cfg *Config, pool *wire.Pool, topology *routing.Topology) *dialer {
	return &dialer{
		cfg: cfg, pool: pool, topology: topology, failed: map[string]time.Time{},
		heldResponses: wire.Budget{Each: maxDecodedResponse, All: 2 * maxDecodedResponse},
	}
}

type preference bool

const (
	// seedsFirst follows the operator's names, which outlive brokers.
	seedsFirst preference = true
	// brokersFirst is for when it matters which node answers.
	brokersFirst preference = false
)

// candidates lists addresses at which any broker but avoid may be found, best first.
func (d *dialer) candidates(avoid int32, prefer preference) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, brokers := time.Now(), d.topology.Brokers()
	maps.DeleteFunc(d.failed, func(_ string, at time.Time) bool { return now.Sub(at) > failureLasts })
	var live []string
	for _, b := range brokers.All() {
		if b.Live {
			live = append(live, b.Address())
		}
	}
	// Taking turns sends a client's retry past a broker that accepts and then hangs.
	d.turn++
	first, second := rotate(d.cfg.Seeds(), d.turn), rotate(live, d.turn)
	if prefer == brokersFirst {
		first, second = second, first
	}
	var good, doubtful []string
	for _, address := range append(first, second...) {
		b, known := brokers.ByAddress(address)
		_, failed := d.failed[address]
		switch {
		case known && b.ID == avoid, slices.Contains(good, address), slices.Contains(doubtful, address):
		case failed || known && (!b.Live || d.topology.Suspected(b.ID, now)):
			doubtful = append(doubtful, address)
		default:
			good = append(good, address)
		}
		if len(good) == maxAttempts {
			break
		}
	}
	return append(good, doubtful...)[:min(len(good)+len(doubtful), maxAttempts)]
}

func rotate(addresses []string, turn int) []string {
	turn %= max(len(addresses), 1)
	return slices.Concat(addresses[turn:], addresses[:turn])
}

func (d *dialer) noteFailure(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failed[address] = time.Now()
}

// dialAny connects to the first of addresses that will have it.
func (d *dialer) dialAny(ctx context.Context, addresses []string) (broker *BrokerConn, err error) {
	err = tryEach(addresses, func(address string) (err error) {
		broker, err = d.dial(ctx, address)
		return err
	})
	return broker, err
}

// tryEach stops at the first success.
func tryEach(addresses []string, try func(address string) error) error {
	if len(addresses) == 0 {
		return failf(CauseUnreachable, "no other broker is known")
	}
	var failures []error
	for _, address := range addresses {
		err := try(address)
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// dial connects to one broker, with TLS and the proxy's login if they are set.
func (d *dialer) dial(ctx context.Context, address string) (*BrokerConn, error) {
	dialled := cmp.Or(d.cfg.DialMappings[address], address)
	sock, err := d.open(ctx, dialled)
	if err != nil {
		d.noteFailure(address)
		return nil, err
	}
	broker := &BrokerConn{address: address, dialled: dialled, socket: sock, stream: wire.NewStream(sock, d.pool, &d.heldResponses)}
	broker.stream.To(sock, nil)
	if d.cfg.SASL != nil {
		ctx, cancel := context.WithTimeout(ctx, d.cfg.Limits.HandshakeTimeout)
		defer cancel()
		if broker.renewIn, err = login(ctx, broker, d.cfg.SASL, dialled); err != nil {
			d.noteFailure(address)
			return nil, errors.Join(err, broker.Close())
		}
	}
	return broker, nil
}

func (d *dialer) open(ctx context.Context, address string) (socket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.cfg.DialTimeout)
	defer cancel()
	var base net.Conn
	var err error
	if d.cfg.DialFunc != nil {
		base, err = d.cfg.DialFunc(ctx, address)
	} else {
		base, err = (&net.Dialer{KeepAlive: d.cfg.BrokerKeepAlive}).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, failure{CauseUnreachable, err}
	}
	plain := socket.New(base, nil)
	if d.cfg.BrokerTLS == nil {
		return plain, nil
	}
	config := d.cfg.BrokerTLS().Clone()
	config.DynamicRecordSizingDisabled = true
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	secure := socket.NewTLS(plain, base, d.pool, tls.Client, config)
	if err = secure.HandshakeContext(ctx); err == nil {
		return secure, nil
	}
	secure.Release()
	_ = secure.Close()
	cause := CauseTLS
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.As(err, &tls.RecordHeaderError{}):
		err = fmt.Errorf("the broker seems to speak plaintext, but the proxy is set to speak TLS to it (%w)", err)
	case ctx.Err() != nil:
		cause = CauseUnreachable
	}
	return nil, failf(cause, "TLS handshake with %s: %w", address, err)
}
