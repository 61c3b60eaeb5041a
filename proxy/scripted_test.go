package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// racks are given to scripted brokers in turn.
var racks = []string{"az1", "az2", "az3"}

const (
	goodToken = "\x00alice\x00secret"
	// ownID is the client.id of the proxy's own connections.
	ownID = "zoneproxy"
	// rawKey stands for a SASL token that has no header.
	rawKey = kmsg.Key(-1)
)

// scripted is a cluster that says exactly what a test wants. The first broker
// leads the one partition of every topic, and all are in sync.
type scripted struct {
	t       testing.TB
	options scriptedOptions
	serving sync.WaitGroup
	// loginOptional lifts options.sasl.
	loginOptional atomic.Bool

	mu     sync.Mutex
	nodes  []*node
	script func(*call) (handled bool)
	calls  []*call
	open   int
	// swapped maps the broker that a port was opened for to the one that has it now.
	swapped map[int32]int32
}

type scriptedOptions struct {
	// ids are the node ids; 0, 1 and 2 if empty.
	ids []int32
	tls *tls.Config
	// moreKeys are offered in ApiVersions, besides Kafka's.
	moreKeys []int16
	// sasl demands a PLAIN login with goodToken, which lasts sessionMillis.
	sasl          bool
	sessionMillis int64
}

type node struct {
	id      int32
	rack    string
	address string
	listed  bool
	stop    context.CancelFunc
}

// peer is the broker's end of one connection.
type peer struct {
	net.Conn
	node          int32
	in            *bufio.Reader
	raw, loggedIn bool
}

// call is one request as a broker saw it.
type call struct {
	*peer
	key           kmsg.Key
	correlationID int32
	clientID      string
	frame         []byte
	// req is nil if kmsg cannot read the request.
	req kmsg.Request
}

func newScripted(t testing.TB, options scriptedOptions) *scripted {
	s := &scripted{t: t, options: options}
	if options.ids == nil {
		options.ids = []int32{0, 1, 2}
	}
	t.Cleanup(s.serving.Wait)
	for _, id := range options.ids {
		s.add(id)
	}
	return s
}

// add starts a broker on a new port, in place of any that has its id.
func (s *scripted) add(id int32) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	context.AfterFunc(ctx, func() { ln.Close() })
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.id == id })
	if i < 0 {
		i, s.nodes = len(s.nodes), append(s.nodes, nil)
	}
	s.nodes[i] = &node{id, racks[i%len(racks)], ln.Addr().String(), true, func() { ln.Close(); cancel() }}
	s.serving.Go(func() {
		for ctx.Err() == nil {
			if conn, err := ln.Accept(); err == nil {
				s.serving.Go(func() { s.serve(ctx, id, conn) })
			}
		}
	})
}

func (s *scripted) node(id int32) *node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.id == id })]
}

// kill closes a broker's port and connections, and takes it out of Metadata.
func (s *scripted) kill(id int32) {
	s.node(id).stop()
	s.unlist(id)
}

// swapAddresses makes two brokers take each other's ports, as when pods are rescheduled.
func (s *scripted) swapAddresses(a, b int32) {
	first, second := s.node(a), s.node(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	first.address, second.address = second.address, first.address
	s.swapped = map[int32]int32{a: b, b: a}
}

func (s *scripted) unlist(id int32) {
	n := s.node(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	n.listed = false
}

// on sets what comes before the usual answer. The proxy's own connections are left out.
func (s *scripted) on(script func(*call) (handled bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// seen lists the requests with this key that came on clients' connections.
func (s *scripted) seen(key kmsg.Key) []*call {
	return s.matching(func(c *call) bool { return c.key == key && c.clientID != ownID })
}

func (s *scripted) matching(keep func(*call) bool) []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c *call) bool { return !keep(c) })
}

func (s *scripted) openConnections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open
}

func (s *scripted) count(opened int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open += opened
}

func (s *scripted) serve(ctx context.Context, id int32, socket net.Conn) {
	s.count(1)
	defer s.count(-1)
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	p := &peer{Conn: socket, node: id}
	s.mu.Lock()
	if other, swapped := s.swapped[id]; swapped {
		p.node = other
	}
	s.mu.Unlock()
	if s.options.tls != nil {
		p.Conn = tls.Server(socket, s.options.tls)
	}
	p.in = bufio.NewReaderSize(p.Conn, 512)
	for {
		frame, err := readFrame(p.in)
		if err != nil {
			return
		}
		c := p.parse(frame)
		s.mu.Lock()
		s.calls = append(s.calls, c)
		script := s.script
		s.mu.Unlock()
		if script != nil && c.clientID != ownID && script(c) {
			continue
		}
		if !s.answer(c) {
			return
		}
	}
}

func (p *peer) parse(frame []byte) *call {
	c := &call{peer: p, key: rawKey, frame: frame}
	if p.raw {
		return c
	}
	r := kbin.Reader{Src: frame[4:]}
	key, version := r.Int16(), r.Int16()
	c.key, c.correlationID = kmsg.Key(key), r.Int32()
	if id := r.NullableString(); id != nil {
		c.clientID = *id
	}
	if req := kmsg.RequestForKey(key); req != nil {
		if req.SetVersion(version); req.IsFlexible() {
			kmsg.SkipTags(&r)
		}
		if r.Ok() && req.ReadFrom(r.Src) == nil {
			c.req = req
		}
	}
	return c
}

func (c *call) reply(resp kmsg.Response) {
	resp.SetVersion(c.req.GetVersion())
	_, _ = c.Write(responseFrame(c.correlationID, resp))
}

// hang stops reading until the test ends.
func (s *scripted) hang() { <-s.t.Context().Done() }

// ignore reads on and never answers.
func (c *call) ignore() { _, _ = io.Copy(io.Discard, c.in) }

// answer does what a broker would, and reports whether the connection stays open.
func (s *scripted) answer(c *call) bool {
	switch req := c.req.(type) {
	case *kmsg.ApiVersionsRequest:
		resp := everyVersion()
		for _, key := range s.options.moreKeys {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key})
		}
		c.reply(resp)
		return true
	case *kmsg.SASLHandshakeRequest:
		resp := &kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{"PLAIN"}}
		if !s.options.sasl {
			resp.ErrorCode = kerr.IllegalSaslState.Code
		} else if req.Mechanism != "PLAIN" {
			resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		c.raw = req.Version == 0 && resp.ErrorCode == 0
		c.reply(resp)
		return resp.ErrorCode != kerr.UnsupportedSaslMechanism.Code
	case *kmsg.SASLAuthenticateRequest:
		resp := &kmsg.SASLAuthenticateResponse{SessionLifetimeMillis: s.options.sessionMillis}
		if c.loggedIn = string(req.SASLAuthBytes) == goodToken; !c.loggedIn {
			resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("wrong password")
		}
		c.reply(resp)
		return c.loggedIn
	case nil:
		if c.raw, c.loggedIn = false, c.raw && string(c.frame[4:]) == goodToken; c.loggedIn {
			_, _ = c.Write(sized(nil))
		}
		return c.loggedIn
	}
	if s.options.sasl && !c.loggedIn && !s.loginOptional.Load() {
		return false
	}
	switch req := c.req.(type) {
	case *kmsg.MetadataRequest:
		c.reply(s.metadata(req))
	case *kmsg.FetchRequest:
		c.reply(fetched(req.Version, []byte("records")))
	case *kmsg.ProduceRequest:
		if req.Acks != 0 {
			c.reply(req.ResponseKind())
		}
	default:
		c.reply(req.ResponseKind())
	}
	return true
}

func (s *scripted) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	resp := kmsg.NewPtrMetadataResponse()
	partition := kmsg.MetadataResponseTopicPartition{Leader: s.nodes[0].id}
	for _, n := range s.nodes {
		partition.Replicas = append(partition.Replicas, n.id)
		if n.listed {
			host, port := splitAddress(n.address)
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: n.id, Host: host, Port: port, Rack: new(n.rack)})
			partition.ISR = append(partition.ISR, n.id)
		}
	}
	if req.Topics == nil || len(req.Topics) > 0 {
		resp.Topics = []kmsg.MetadataResponseTopic{{Topic: new(topicName), TopicID: topicID, Partitions: []kmsg.MetadataResponseTopicPartition{partition}}}
	}
	return resp
}
