package session

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/moment"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/proxy/internal/side"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/producer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Config is what holds for all of a server's sessions. proxy.Config explains the fields.
type Config struct {
	Backend                                         routing.Backend
	LeaderlessTopics, KeylessTopics, KeylessClients routing.Patterns
	SendHomeAfter                                   time.Duration
	ForbiddenKeys                                   []int16
	AnswerSASL                                      bool
	DecodedBytes, MaxClients, MaxSides              int
	HandshakeTimeout, StallTimeout                  time.Duration
	CountBy                                         [stats.NumDimensions]bool

	Layout   endpoint.Layout
	Upstream upstream.Config
	Pool     *wire.Pool
	Relay    *relay.Group
	Counters *stats.Counters
	Log      *zap.Logger
	Now      func() time.Time
}

// Settings are what a reload changes. They are replaced, never changed.
type Settings struct {
	Policy routing.Policy
	Names  *endpoint.Names
}

// Shared is what a server's sessions have in common. It is safe for concurrent use.
type Shared struct {
	Config
	Settings  atomic.Pointer[Settings]
	Discovery upstream.Discovery
	Sides     side.Group
	// Used is when a client last had a broker dialled for it.
	Used moment.Moment

	// ctx ends when the server stops, and with it every dial.
	ctx        context.Context
	started    time.Time
	topology   *topology.Topology
	plan       atomic.Pointer[endpoint.Plan]
	clients    *lru.Cache[clientKey, *client]
	topicNames *lru.Cache[[16]byte, string]
	cluster    atomic.Pointer[clusterKind]
	rulesAsked moment.Moment
	leaderless producer.Leaderless
	loan       loan
	// fetchVersion is the newest that any broker last offered.
	fetchVersion atomic.Int32
	// brokersWanted asks the next connection with records to carry a request for the brokers.
	brokersWanted atomic.Bool
	// renewalRefused is set once a broker has refused to renew a login that it had accepted.
	renewalRefused atomic.Bool
}

// NewShared gives a Shared whose Settings must be stored before its first Session.
func NewShared(ctx context.Context, cfg Config) *Shared {
	sh := &Shared{Config: cfg, ctx: ctx, started: cfg.Now(), topology: topology.New(cfg.Backend.AnyBroker)}
	sh.clients, _ = lru.New[clientKey, *client](max(cfg.MaxClients, 1)) // fails only for a size below 1
	sh.topicNames, _ = lru.New[[16]byte, string](maxTopicNames)
	sh.cluster.Store(&clusterKind{})
	sh.Discovery.Dialer = upstream.NewDialer(cfg.Upstream, cfg.Pool, sh.topology)
	sh.Discovery.Dialer.OwnRack = sh.ownRack
	sh.Discovery.OnQuestion, sh.Discovery.OnVersions = sh.countQuestion, sh.recognise
	sh.Sides = side.Group{
		Dialer: sh.Discovery.Dialer, Limit: cfg.MaxSides, StallTimeout: cfg.StallTimeout, Now: cfg.Now,
		OnOpen: func() { sh.Counters.Count(stats.SideConnection) },
	}
	return sh
}

func (sh *Shared) ownRack() string { return sh.Settings.Load().Policy.OwnRack() }

func (sh *Shared) uptime() time.Duration { return sh.Now().Sub(sh.started) }

// Plan gives the endpoints of the brokers as they are now.
func (sh *Shared) Plan() *endpoint.Plan {
	brokers, plan := sh.topology.Brokers(), sh.plan.Load()
	if plan == nil || plan.Brokers != brokers {
		plan = sh.Layout.Plan(brokers, sh.Now())
		sh.plan.Store(plan)
	}
	return plan
}

// ListBrokers asks any broker for the others, on the proxy's own connection.
func (sh *Shared) ListBrokers() error {
	return sh.Discovery.Refresh(sh.ctx, sh.topology.View(""), upstream.OwnClientID, topology.NoBrokerID)
}

// listBrokersFor is ListBrokers as who would see them, from any broker but avoid.
func (sh *Shared) listBrokersFor(who *identity, avoid int32) error {
	view, clientID := sh.topology.View(""), upstream.OwnClientID
	if who.tags != nil {
		view, clientID = who.View, sh.Backend.Dialect.Write(clientID, who.tags.Name)
	}
	return sh.Discovery.Refresh(sh.ctx, view, clientID, avoid)
}

// brokersOlderThan reports whether they were last listed longer ago than age.
func (sh *Shared) brokersOlderThan(age time.Duration) bool {
	return sh.Now().Sub(sh.topology.Heard()) > age
}

// Report counts and logs why a connection was refused or has ended.
func (sh *Shared) Report(err error, fields ...zap.Field) {
	if reason, chosen := errors.AsType[ending.Reason](err); chosen {
		sh.Counters.CountClose(reason)
		sh.Log.Info(reason.Error(), fields...)
	} else if f, failed := errors.AsType[ending.Failure](err); failed {
		sh.Counters.CountFailure(f.Cause)
		sh.Log.Warn("connection failed: "+f.Cause.String(), append(fields, zap.String("error", err.Error()))...)
	} else {
		sh.Log.Debug("connection ended", append(fields, zap.Error(err))...)
	}
}
