package session

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// Metadata lists the brokers first, and then topics, which may be nearly all of it. v0 has no racks, and
// there an empty list of topics means all. Every response teaches the proxy, and has its addresses rewritten.

// maxWalkedMetadata is some 25,000 partitions. A longer list is spliced, and its topics are left to a refresh.
const maxWalkedMetadata = 1 << 20

// A topicEdit changes the leaders or replicas that a client is shown. With none, topics stream by undecoded.
type topicEdit func(who *identity, resp *kmsg.MetadataResponse)

func relayMetadata(s *Session, r *request) error {
	if err := askBrokerRules(s, r); err != nil {
		return err
	}
	if s.atBootstrap() && !s.hasShown(bootstraps) {
		s.shows(r.who, bootstraps)
		r.who.client.arrive(s.shared.Now())
	}
	// decoded gives nil if the request cannot be.
	decoded := sync.OnceValue(func() *kmsg.MetadataRequest {
		if req := kmsg.NewPtrMetadataRequest(); s.decodeRequest(r, req) {
			return req
		}
		return nil
	})
	edits := slices.DeleteFunc([]topicEdit{
		keepDirectReplicas(s, r.who, decoded), hideRemoteLeaders(s, r, decoded), showWayOut(s, r.who),
	}, func(edit topicEdit) bool { return edit == nil })

	if claimLeaderless(s.shared, r.who) {
		return relayHeld(s, r, func(resp *kmsg.MetadataResponse) (err error) {
			local := func(who *identity, resp *kmsg.MetadataResponse) { err = showLocalLeaders(s, who, ledInMetadata(resp)) }
			showMetadata(s, r.who, resp, slices.Insert(edits, 0, local))
			return err
		})
	}
	if len(edits) > 0 {
		r.response = func(s *Session, p *pending) error {
			return rewrite(s, p, func(resp *kmsg.MetadataResponse) { showMetadata(s, p.Note.who, resp, edits) })
		}
	}
	return s.forward(r)
}

// showMetadata is the one way from a broker's response to the client's.
func showMetadata(s *Session, asker *identity, resp *kmsg.MetadataResponse, edits []topicEdit) lesson {
	learned := learnMetadata(s, asker, resp)
	who, shown := learned.who, make([]int32, len(resp.Brokers))
	for i := range resp.Brokers {
		b := &resp.Brokers[i]
		if shown[i] = b.NodeID; b.Rack != nil && who.ShowsLocalRack() {
			b.Rack = new(who.ShownRack(*b.Rack))
		}
		s.advertise(who, b.NodeID, &b.Host, &b.Port)
	}
	who.client.sawMetadata(shown, s.shared.Plan(), s.shared.Now())
	for _, edit := range edits {
		edit(who, resp)
	}
	return learned
}

// streamMetadata shows showMetadata only the brokers, and decodes only the topics that consumers are reading.
func streamMetadata(s *Session, p *pending) error {
	from, view := s.conn.FromBroker(), p.Note.who.View
	walk, resp := wire.MetadataHead(from, p.Version), &kmsg.MetadataResponse{Version: p.Version}
	if from.Err() != nil {
		return from.Err()
	}
	if err := codec.DecodeBody(resp, walk.WithoutTopics()); err != nil {
		return err
	}
	learned := showMetadata(s, p.Note.who, resp, nil)
	head := resp.AppendTo(nil)
	if head == nil {
		return codec.TooLong(resp)
	}
	walk.SetHead(head)
	if !learned.believed || from.Left() > maxWalkedMetadata || !view.WatchesAny() {
		from.PassRest()
		return nil
	}
	// The last bytes stay queued meanwhile, so the client cannot act on what the proxy has yet to learn.
	watched := walk.PassTopics(func(t wire.Topic) bool { return view.Watches(string(t.Name), t.ID) })
	if watched == nil {
		return nil
	}
	if err := codec.DecodeBody(resp, watched); err != nil {
		return err
	}
	upstream.LearnTopics(view, learned.from, resp.Topics, s.shared.Now())
	return nil
}

// lesson is what came of a Metadata response.
type lesson struct {
	// from is the broker that gave it, and believed says whether its word counts.
	from     int32
	believed bool
	// who is the asker as it is now: brokers just learned may be the first to make its zone known.
	who *identity
}

func learnMetadata(s *Session, asker *identity, resp *kmsg.MetadataResponse) lesson {
	sh, learned := s.shared, lesson{who: asker}
	if !s.login.accepted.Load() && sh.Discovery.NeedsLogin.CompareAndSwap(true, false) {
		sh.Log.Info("the brokers no longer ask for SASL")
	}
	learned.from, learned.believed = upstream.Learn(asker.View, s.link.Load().address, resp, sh.Now())
	sh.learnTopicNames(resp.Topics)
	sh.loan.end()
	if asker.Brokers != sh.topology.Brokers() {
		// Under another client.id or mode, the response would have needed other handling.
		if who := s.identity(); who.id == asker.id && who.Mode == asker.Mode {
			learned.who = who
		}
	}
	return learned
}
