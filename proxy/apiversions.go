package proxy

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// maxParsedVersion gives the newest version that the proxy can relay safely.
// What it never reads can pass at any version.
func maxParsedVersion(key kmsg.Key) int16 {
	switch key {
	case kmsg.Produce:
		return wire.MaxProduceVersion
	case kmsg.Fetch:
		return wire.MaxFetchVersion
	case kmsg.ShareFetch:
		return wire.MaxShareFetchVersion
	case kmsg.Metadata:
		return wire.MaxMetadataVersion
	case kmsg.FindCoordinator, kmsg.DescribeCluster, kmsg.DescribeQuorum, kmsg.ShareAcknowledge,
		kmsg.DescribeTopicPartitions, kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat, kmsg.SASLHandshake, kmsg.SASLAuthenticate:
		return key.Request().MaxVersion()
	}
	return math.MaxInt16
}

// readGreeting takes the client's library from an ApiVersions request, before a broker
// is chosen for it. It gives the request if that has a body.
func (c *conn) readGreeting(r *request) *kmsg.ApiVersionsRequest {
	req := kmsg.NewPtrApiVersionsRequest()
	if r.Version < 3 {
		// After a name, this is only a retry for a broker that knows no newer version.
		c.traits.CompareAndSwap(0, uint32(library.Lookup("", "")))
		return nil
	}
	if !c.decodeRequest(r, req) {
		return nil
	}
	r.who.client.setSoftware(req.ClientSoftwareName, req.ClientSoftwareVersion)
	c.traits.Store(uint32(library.Lookup(req.ClientSoftwareName, clip(req.ClientSoftwareVersion))))
	if r.who.heldBack {
		r.who = c.identify(r.who.id, r.who.rack)
	}
	return req
}

// library gives what is known of the library that this very connection has named.
func (c *conn) library() library.Traits { return library.Traits(c.traits.Load()) }

func (c *conn) relayAPIVersions(r *request, greeting *kmsg.ApiVersionsRequest) error {
	if newest := new(kmsg.ApiVersionsRequest).MaxVersion(); r.Version > newest {
		// The broker might answer at that version. This is what an older one says.
		return c.reply(r, &kmsg.ApiVersionsResponse{
			ErrorCode: kerr.UnsupportedVersion.Code,
			ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: r.Key, MaxVersion: newest}},
		})
	}
	// From v5 a client names the node it expects, and another would refuse it.
	if greeting != nil && r.Version >= 5 && (r.who.StandIn || c.sasl.tentative || c.server.cfg.Backend.AnyBroker || greeting.NodeID >= aliasBase) {
		greeting.ClusterID, greeting.NodeID = nil, routing.NoBrokerID
		r.body.With = greeting.AppendTo(nil)
	}
	if !c.sasl.started && (c.server.scout.needsLogin.Load() || c.server.cfg.AnswerSASL) {
		c.awaitStep(handshakeWithin)
	}
	c.forward(r, relayed)
	return nil
}

// clampVersions offers only what kmsg knows, so that no new field can carry an
// address past the proxy. Minimums stay: librdkafka reads features from them.
func (c *conn) clampVersions(resp *kmsg.ApiVersionsResponse) {
	c.server.recognise(resp.ApiKeys)
	for i := range resp.ApiKeys {
		api := &resp.ApiKeys[i]
		known := int16(-1)
		if req := kmsg.RequestForKey(api.ApiKey); req != nil && !betweenControllers(kmsg.Key(api.ApiKey)) {
			known = min(req.MaxVersion(), maxParsedVersion(kmsg.Key(api.ApiKey)))
		}
		if api.MaxVersion = min(api.MaxVersion, known); kmsg.Key(api.ApiKey) == kmsg.Metadata {
			c.metadataVersion.Store(int32(api.MaxVersion))
		}
	}
	c.lacksListOffsets.Store(resp.ErrorCode == 0 && !slices.ContainsFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return kmsg.Key(api.ApiKey) == kmsg.ListOffsets && api.MinVersion <= listOffsetsVersion && listOffsetsVersion <= api.MaxVersion
	}))
	if c.server.cfg.AnswerSASL && resp.ErrorCode == 0 {
		offerLogins(resp)
	}
	resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.MaxVersion < api.MinVersion
	})
}

// offerLogins lists the SASL versions that the proxy itself answers, whatever the broker has.
func offerLogins(resp *kmsg.ApiVersionsResponse) {
	for _, key := range []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate} {
		resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: maxParsedVersion(key)})
	}
	slices.SortFunc(resp.ApiKeys, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
}
