// Package upstream reaches the brokers: it dials, logs in, lists them, and tells whether any answers.
package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// failureLasts is how long an address that failed is tried last.
	failureLasts = 30 * time.Second
	// maxAttempts keeps one client from waiting on every broker of a large cluster.
	maxAttempts = 8
	// maxDecodedResponse fits Metadata for some five million partitions.
	maxDecodedResponse = 256 << 20
)

// ErrNoConnection is any error with which a dial ends before TLS or Kafka is spoken.
var ErrNoConnection = errors.New("no connection")

type dialError struct{ error }

func (e dialError) Unwrap() []error { return []error{e.error, ErrNoConnection} }

// Config says how to reach the brokers.
type Config struct {
	Seeds []string
	// Mappings maps a broker's host:port to the one to dial instead.
	Mappings map[string]string
	// TLS, SASL and DialFunc may each be nil.
	TLS      func() *tls.Config
	SASL     sasl.Mechanism
	DialFunc func(ctx context.Context, address string) (net.Conn, error)

	KeepAlive, DialTimeout, LoginTimeout time.Duration
	Now                                  func() time.Time
}

// Dialer opens broker connections, and knows which addresses are worth trying.
type Dialer struct {
	// OwnRack gives the proxy's zone, whose brokers are preferred, or "".
	OwnRack func() string

	cfg           Config
	pool          *wire.Pool
	topology      *topology.Topology
	heldResponses wire.Budget

	mu     sync.Mutex
	turn   int
	failed map[string]time.Time
}

// NewDialer dials the seeds, and the brokers that known lists.
func NewDialer(cfg Config, pool *wire.Pool, known *topology.Topology) *Dialer {
	return &Dialer{
		cfg: cfg, pool: pool, topology: known, failed: map[string]time.Time{}, OwnRack: func() string { return "" },
		// A fleet has one list of seeds, and must not all begin at one broker.
		turn:          rand.IntN(math.MaxInt16),
		heldResponses: wire.Budget{Each: maxDecodedResponse, All: 2 * maxDecodedResponse},
	}
}

// Preference says which addresses to try first.
type Preference bool

const (
	// SeedsFirst follows the operator's names, which outlive brokers.
	SeedsFirst Preference = true
	// BrokersFirst is for when it matters which node answers.
	BrokersFirst Preference = false
)

// Candidates lists addresses at which any broker but avoid may be found, best first.
func (d *Dialer) Candidates(avoid int32, prefer Preference) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, brokers := d.cfg.Now(), d.topology.Brokers()
	maps.DeleteFunc(d.failed, func(_ string, at time.Time) bool { return now.Sub(at) > failureLasts })
	var near, far []string
	for _, b := range brokers.All() {
		if b.Live && d.isNear(b) {
			near = append(near, b.Address())
		} else if b.Live {
			far = append(far, b.Address())
		}
	}
	// Taking turns sends a client's retry past a broker that accepts and then hangs.
	d.turn++
	first, second := rotate(d.cfg.Seeds, d.turn), append(rotate(near, d.turn), rotate(far, d.turn)...)
	if prefer == BrokersFirst {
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

func (d *Dialer) isNear(b topology.Broker) bool { return b.Rack != "" && b.Rack == d.OwnRack() }

// knowsNearer reports whether b is in another zone than the proxy, while a sound broker but avoid is in the same.
func (d *Dialer) knowsNearer(b topology.Broker, avoid int32) bool {
	best := d.Candidates(avoid, BrokersFirst)
	if d.isNear(b) || len(best) == 0 {
		return false
	}
	other, _ := d.topology.Brokers().ByAddress(best[0])
	return d.isNear(other)
}

func rotate(addresses []string, turn int) []string {
	turn %= max(len(addresses), 1)
	return slices.Concat(addresses[turn:], addresses[:turn])
}

func (d *Dialer) noteFailure(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failed[address] = d.cfg.Now()
}

// DialAny connects to the first of addresses that will have it, and that passes vet unless that is nil.
func (d *Dialer) DialAny(ctx context.Context, addresses []string, vet func(*Conn) error) (*Conn, error) {
	if len(addresses) == 0 {
		return nil, ending.Failf(ending.Unreachable, "no other broker is known")
	}
	var failures []error
	for _, address := range addresses {
		broker, err := d.Dial(ctx, address)
		if err == nil && vet != nil {
			err = vet(broker)
		}
		if err == nil {
			return broker, nil
		}
		if broker != nil {
			_ = broker.Close()
		}
		if errors.Is(err, ErrNeedsLogin) {
			return nil, err
		}
		d.noteFailure(address)
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// Dial connects to one broker, with TLS and the proxy's login if they are set.
func (d *Dialer) Dial(ctx context.Context, address string) (*Conn, error) {
	broker, err := d.DialAs(ctx, address, Caller{ClientID: OwnClientID})
	if err != nil {
		d.noteFailure(address)
	}
	return broker, err
}

// Caller is whom a connection is made for.
type Caller struct {
	ClientID string
	// Login, unless nil, takes the place of the proxy's own.
	Login *Replay
	// FetchVersion, unless zero, is one that the broker must serve. It would close the connection at any other.
	FetchVersion int16
}

// DialAs is Dial on a client's behalf.
func (d *Dialer) DialAs(ctx context.Context, address string, who Caller) (*Conn, error) {
	dialled := cmp.Or(d.cfg.Mappings[address], address)
	sock, err := d.open(ctx, dialled)
	if err != nil {
		return nil, err
	}
	broker := &Conn{address: address, clientID: who.ClientID, Dialled: dialled, Peer: socket.Peer{Conn: sock, Stream: wire.NewStream(sock, d.pool, &d.heldResponses)}}
	broker.Peer.Stream.To(sock, nil)
	login := d.cfg.SASL
	if who.Login != nil {
		login = who.Login
	}
	if who.FetchVersion != 0 {
		err = broker.requireFetch(ctx, who.FetchVersion)
	}
	if login != nil && err == nil {
		ctx, cancel := context.WithTimeout(ctx, d.cfg.LoginTimeout)
		defer cancel()
		broker.RenewIn, err = Login(ctx, broker, login, dialled)
	}
	if err != nil {
		return nil, errors.Join(err, broker.Close())
	}
	return broker, nil
}

func (d *Dialer) open(ctx context.Context, address string) (socket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.cfg.DialTimeout)
	defer cancel()
	var base net.Conn
	var err error
	if d.cfg.DialFunc != nil {
		base, err = d.cfg.DialFunc(ctx, address)
	} else {
		base, err = (&net.Dialer{KeepAlive: d.cfg.KeepAlive}).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, ending.Failure{Cause: ending.Unreachable, Err: dialError{err}}
	}
	plain := socket.New(base, nil)
	if d.cfg.TLS == nil {
		return plain, nil
	}
	config := d.cfg.TLS().Clone()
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
	cause := ending.TLS
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.As(err, &tls.RecordHeaderError{}):
		err = fmt.Errorf("the broker seems to speak plaintext, but the proxy is set to speak TLS to it (%w)", err)
	case ctx.Err() != nil:
		cause = ending.Unreachable
	}
	return nil, ending.Failf(cause, "TLS handshake with %s: %w", address, err)
}
