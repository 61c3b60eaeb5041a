package upstream

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/moment"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// QuestionTimeout is short because a hung broker is what a question is often meant to find.
	QuestionTimeout = 2 * time.Second
	// reachedLasts spares the brokers a connection for each readiness probe.
	reachedLasts = 10 * time.Second
)

// ErrNeedsLogin says that only a client's connection can list the brokers.
var ErrNeedsLogin = errors.New("the brokers ask for SASL, and the proxy holds no credentials")

// Discovery lists the brokers, on a connection of its own, when no client's Metadata has done so.
type Discovery struct {
	Dialer *Dialer
	// OnQuestion is called after each Metadata request, with all that its connection has moved since the last.
	// OnVersions is called with the APIs of the broker that was asked, if it gave them.
	OnQuestion func(asked topology.Broker, bytes int)
	OnVersions func([]kmsg.ApiVersionsResponseApiKey)
	// NeedsLogin is set while brokers are known to refuse the proxy's own connections.
	NeedsLogin atomic.Bool
	// Reached is when any broker last answered anyone.
	Reached moment.Moment

	// doubted is one more than the id of a broker that a client's connection is to ask another about, or zero.
	doubted    atomic.Int64
	busy       atomic.Bool
	background sync.WaitGroup
	// rounds counts the lists that have ended.
	rounds atomic.Uint32

	// mu is held across a whole list, whose error those who waited for it share.
	mu     sync.Mutex
	broker *Conn
	err    error
}

// Refresh asks any broker but avoid for the brokers, as they are shown to clientID.
func (d *Discovery) Refresh(ctx context.Context, view *topology.View, clientID string, avoid int32) error {
	if d.NeedsLogin.Load() {
		return ErrNeedsLogin
	}
	round := d.rounds.Load()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rounds.Load() == round || d.err == nil && clientID != OwnClientID {
		d.err = d.list(ctx, view, clientID, avoid)
		d.rounds.Add(1)
	}
	return d.err
}

func (d *Discovery) list(ctx context.Context, view *topology.View, clientID string, avoid int32) (err error) {
	if d.broker != nil {
		at, known := view.Topology().Brokers().ByAddress(d.broker.address)
		if known && at.Live && at.ID != avoid && !d.Dialer.knowsNearer(at, avoid) && d.ask(ctx, d.broker, view, clientID) == nil {
			return nil
		}
		_ = d.broker.Close()
	}
	d.broker, err = d.Dialer.DialAny(ctx, d.Dialer.Candidates(avoid, BrokersFirst), func(broker *Conn) error {
		err := d.ask(ctx, broker, view, clientID)
		if spokeKafka := broker.versions != nil; err != nil && spokeKafka && d.Dialer.cfg.SASL == nil && d.asksForLogin(ctx, broker.address) {
			d.NeedsLogin.Store(true)
			return ErrNeedsLogin
		}
		return err
	})
	return err
}

func (d *Discovery) ask(ctx context.Context, broker *Conn, view *topology.View, clientID string) error {
	ctx, cancel := context.WithTimeout(ctx, QuestionTimeout)
	defer cancel()
	resp, err := broker.request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}, clientID)
	d.OnVersions(broker.versions)
	if metadata, ok := resp.(*kmsg.MetadataResponse); ok {
		now := d.Dialer.cfg.Now()
		Learn(view, broker.address, metadata, now)
		d.Reached.Set(now)
	}
	asked, _ := view.Topology().Brokers().ByAddress(broker.address)
	d.OnQuestion(asked, broker.moved)
	broker.moved = 0
	return err
}

// asksForLogin tells a SASL listener from one that hung up for another reason:
// only the first compares mechanisms.
func (d *Discovery) asksForLogin(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, QuestionTimeout)
	defer cancel()
	broker, err := d.Dialer.Dial(ctx, address)
	if err != nil {
		return false
	}
	defer broker.Close()
	resp, err := (&kmsg.SASLHandshakeRequest{Mechanism: "ZONEPROXY-PROBE"}).RequestWith(ctx, broker)
	return err == nil && resp.ErrorCode == kerr.UnsupportedSaslMechanism.Code
}

// Doubt has another broker asked, in the background, whether this one is still listed.
// With no login of its own, it leaves that to whoever calls ClaimDoubt.
func (d *Discovery) Doubt(ctx context.Context, id int32) {
	if d.NeedsLogin.Load() {
		d.doubted.Store(int64(id) + 1)
	} else if !d.busy.Swap(true) {
		d.background.Go(func() {
			defer d.busy.Store(false)
			_ = d.Refresh(ctx, d.Dialer.topology.View(""), OwnClientID, id)
		})
	}
}

// ClaimDoubt reports whether the caller, who is connected to this broker, is to ask it for the brokers.
func (d *Discovery) ClaimDoubt(at int32) bool {
	about := d.doubted.Load()
	return about != 0 && about != int64(at)+1 && d.doubted.CompareAndSwap(about, 0)
}

// Reach reports whether any broker answers. A connection alone proves little: a broker
// may hang, and a TLS mismatch shows only in the first exchange.
func (d *Discovery) Reach(ctx context.Context) error {
	if d.Reached.Within(reachedLasts, d.Dialer.cfg.Now()) {
		return nil
	}
	broker, err := d.Dialer.DialAny(ctx, d.Dialer.Candidates(topology.NoBrokerID, SeedsFirst), func(broker *Conn) error {
		ctx, cancel := context.WithTimeout(ctx, QuestionTimeout)
		defer cancel()
		_, err := broker.exchange(ctx, &kmsg.ApiVersionsRequest{}, OwnClientID)
		return err
	})
	if err == nil {
		d.Reached.Set(d.Dialer.cfg.Now())
		_ = broker.Close()
	}
	return err
}

// Close follows the end of every ctx that Discovery was given.
func (d *Discovery) Close() {
	d.background.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.broker != nil {
		_ = d.broker.Close()
		d.broker = nil
	}
}
