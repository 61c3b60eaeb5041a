package session

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// ApiVersions is where a library names itself, from v3. Its response header is always v0, and a
// request that is too new gets a v0 body. From v5 it names the node that the client expects.

// offer is what the broker's answer said that it serves.
type offer struct {
	metadataVersion, fetchVersion         atomic.Int32
	lacksListOffsets, describesPartitions atomic.Bool
	// known is set once the broker has been asked, by the client or in its place.
	known atomic.Bool
}

// readGreeting takes the client's library, before a broker is chosen for it.
func readGreeting(s *Session, r *request) error {
	req := kmsg.NewPtrApiVersionsRequest()
	if r.Version < 3 {
		// After a name, this is only a retry for a broker that knows no newer version.
		s.traits.CompareAndSwap(0, uint32(library.Lookup("", "")))
	} else if s.decodeRequest(r, req) {
		r.greeting = req
		r.who.client.setSoftware(req.ClientSoftwareName, req.ClientSoftwareVersion)
		s.traits.Store(uint32(library.Lookup(req.ClientSoftwareName, clip(req.ClientSoftwareVersion))))
	}
	return nil
}

func relayAPIVersions(s *Session, r *request) error {
	if newest := new(kmsg.ApiVersionsRequest).MaxVersion(); r.Version > newest {
		// The broker might answer at that version. This is what an older one says.
		return s.reply(r, &kmsg.ApiVersionsResponse{
			ErrorCode: kerr.UnsupportedVersion.Code,
			ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: r.Key, MaxVersion: newest}},
		})
	}
	sh, greeting := s.shared, r.greeting
	if greeting != nil && r.Version >= 5 && (r.who.StandIn || s.login.tentative || sh.Backend.AnyBroker || greeting.NodeID >= aliasBase) {
		// Another node than the expected one would refuse it.
		greeting.ClusterID, greeting.NodeID = nil, topology.NoBrokerID
		r.body.With = greeting.AppendTo(nil)
	}
	if !s.login.started && (sh.Discovery.NeedsLogin.Load() || sh.AnswerSASL) {
		s.holdDrain(handshakeWithin)
	}
	return s.forward(r)
}

// apiVersionsResponse offers only what kmsg knows, so that no new field can carry an
// address past the proxy. Minimums stay: librdkafka reads features from them.
func apiVersionsResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.ApiVersionsResponse) {
		s.shared.recognise(resp.ApiKeys)
		for i := range resp.ApiKeys {
			offered, known := &resp.ApiKeys[i], int16(-1)
			if req, a := kmsg.RequestForKey(offered.ApiKey), apiFor(offered.ApiKey); req != nil && a.is&forControllers == 0 {
				known = min(req.MaxVersion(), a.newest)
			}
			offered.MaxVersion = min(offered.MaxVersion, known)
		}
		s.offer.learn(resp)
		if s.shared.AnswerSASL && resp.ErrorCode == 0 {
			offerLogins(resp)
		}
		resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(offered kmsg.ApiVersionsResponseApiKey) bool {
			return offered.MaxVersion < offered.MinVersion
		})
	})
}

func (o *offer) learn(resp *kmsg.ApiVersionsResponse) {
	if metadata, served := findOffer(resp.ApiKeys, kmsg.Metadata.Int16()); served {
		o.metadataVersion.Store(int32(metadata.MaxVersion))
	}
	if fetch, served := findOffer(resp.ApiKeys, kmsg.Fetch.Int16()); served {
		o.fetchVersion.Store(int32(fetch.MaxVersion))
	}
	o.learnOfProbes(resp)
	offsets, served := findOffer(resp.ApiKeys, kmsg.ListOffsets.Int16())
	o.lacksListOffsets.Store(resp.ErrorCode == 0 && (!served || listOffsetsVersion < offsets.MinVersion || offsets.MaxVersion < listOffsetsVersion))
}

func (o *offer) learnOfProbes(resp *kmsg.ApiVersionsResponse) {
	partitions, served := findOffer(resp.ApiKeys, kmsg.DescribeTopicPartitions.Int16())
	o.describesPartitions.Store(served && partitions.MinVersion == 0)
	o.known.Store(true)
}

// askOfProbes is for a client that has not asked this broker for its versions, as many do on only one connection.
// Without probes each silence costs whole topics' Metadata, and a broker that lacks them would hang up at one.
func askOfProbes(s *Session) {
	if !s.offer.known.Load() {
		s.offer.known.Store(true)
		s.inject(&kmsg.ApiVersionsRequest{}, absorbing(func(_ *identity, resp *kmsg.ApiVersionsResponse) { s.offer.learnOfProbes(resp) }))
	}
}

func findOffer(offers []kmsg.ApiVersionsResponseApiKey, key int16) (found kmsg.ApiVersionsResponseApiKey, served bool) {
	if i := slices.IndexFunc(offers, func(o kmsg.ApiVersionsResponseApiKey) bool { return o.ApiKey == key }); i >= 0 {
		return offers[i], true
	}
	return found, false
}

// offerLogins lists the SASL versions that the proxy itself answers, whatever the broker has.
func offerLogins(resp *kmsg.ApiVersionsResponse) {
	for _, key := range []int16{kmsg.SASLHandshake.Int16(), kmsg.SASLAuthenticate.Int16()} {
		resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(o kmsg.ApiVersionsResponseApiKey) bool { return o.ApiKey == key })
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: apiFor(key).newest})
	}
	slices.SortFunc(resp.ApiKeys, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
}
