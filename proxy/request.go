package proxy

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

const (
	// loginFrameBytes is what a broker allows before authentication.
	loginFrameBytes = 512 << 10
	// latencySample times one request in this many, which keeps the clock off the hot path.
	latencySample = 16
)

// request is the client's frame that is being relayed.
type request struct {
	wire.Request
	// size counts the length field too.
	size int
	who  *identity
	// body is an edit to make after the header.
	body wire.Edit
}

// relayRequests is the goroutine that reads the client.
func (c *conn) relayRequests() {
	for {
		err := c.relayRequest()
		if err == nil {
			err = c.fromClient.Err()
		}
		if err != nil {
			c.endRequests(classify(err, CauseBadRequest))
			return
		}
		if c.requestPace.doze(c.server, c.fromClient, c.client) {
			return
		}
	}
}

func (c *conn) relayRequest() error {
	from := c.fromClient
	size := from.Frame()
	if from.Err() != nil {
		return from.Err()
	}
	if err := c.checkSize(size); err != nil {
		return err
	}
	return c.dispatch(4 + size)
}

func (c *conn) checkSize(size int) error {
	limit := c.server.cfg.Limits.FrameBytes
	if c.requests == 0 {
		if err := foreignProtocol(size, "client"); err != nil {
			return err
		}
	}
	if size > loginFrameBytes && c.awaitsLogin() {
		return failf(CauseFrameLimit, "a request of %d bytes came before authentication, when the limit is %d", size, loginFrameBytes)
	}
	if size < 0 || size > limit {
		return failf(CauseFrameLimit, "a request declares %d bytes, and max-frame-bytes allows 0 to %d", size, limit)
	}
	return nil
}

func (c *conn) dispatch(size int) error {
	r := request{size: size}
	if c.sasl.raw {
		r.Key, r.who = rawToken, c.who.Load()
		return c.relayToken(&r)
	}
	var clientID []byte
	if r.Request, clientID = c.fromClient.RequestHeader(); c.fromClient.Err() != nil {
		return c.fromClient.Err()
	}
	c.requests++
	if r.who = c.who.Load(); r.who == nil || r.who.id != string(clientID) {
		r.who = c.identify(string(clientID), "")
	} else if r.who.stale(c.server) {
		r.who = c.identify(r.who.id, r.who.rack)
	}
	if err := c.permit(&r); err != nil {
		return err
	}
	var greeting *kmsg.ApiVersionsRequest
	if kmsg.Key(r.Key) == kmsg.ApiVersions {
		greeting = c.readGreeting(&r)
	}
	if c.broker == nil || c.sasl.tentative || c.mustRenewLogin() {
		if err := c.prepare(&r); err != nil {
			return err
		}
	}

	switch kmsg.Key(r.Key) {
	case kmsg.Produce:
		return c.relayProduce(&r)
	case kmsg.Fetch:
		return c.relayFetch(&r)
	case kmsg.Metadata, kmsg.DescribeTopicPartitions:
		return c.relayLeadersRequest(&r)
	case kmsg.InitProducerID:
		c.relayInitProducer(&r)
	case kmsg.ApiVersions:
		return c.relayAPIVersions(&r, greeting)
	case kmsg.SASLHandshake:
		return c.relayHandshake(&r)
	case kmsg.SASLAuthenticate:
		return c.relayToken(&r)
	case kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat,
		kmsg.OffsetCommit, kmsg.AddPartitionsToTxn:
		return c.relayToCoordinator(&r)
	case kmsg.FindCoordinator, kmsg.DescribeCluster:
		c.relayLookup(&r)
	case kmsg.ListOffsets, kmsg.OffsetFetch:
		r.who.Activity.LookedUpOffsets(time.Now())
		fallthrough
	case kmsg.ShareFetch:
		c.note(r.who, consumes)
		c.forward(&r, relayed)
	default:
		c.forward(&r, relayed)
	}
	return nil
}

// prepare gets the broker connection ready for a request.
func (c *conn) prepare(r *request) error {
	if c.broker == nil {
		if err := c.connect(r); err != nil {
			if standsForRefusedDial(err) {
				socket.ResetOnClose(c.accepted)
			}
			return err
		}
	}
	if err := c.attendToLogin(r); err != nil {
		return err
	}
	r.who = c.identify(r.who.id, r.who.rack)
	return c.permit(r)
}

func (c *conn) permit(r *request) error {
	key := kmsg.Key(r.Key)
	switch {
	case r.Key < 0 || r.Version < 0:
		return failf(CauseBadRequest, "API key %d, version %d is not Kafka", r.Key, r.Version)
	case slices.Contains(c.server.cfg.ForbiddenKeys, r.Key):
		return failf(CauseForbidden, "%s (API key %d) is in forbidden-api-keys", key.Name(), r.Key)
	case betweenControllers(key):
		return failf(CauseForbidden, "%s is for controllers, which the proxy does not front", key.Name())
	case r.Version > maxParsedVersion(key):
		return failf(CauseBadRequest, "%s v%d is newer than the proxy offered in ApiVersions", key.Name(), r.Version)
	case key == kmsg.Fetch && c.walksFetch(r.Version) && r.size > c.server.cfg.Limits.DecodedBytes:
		return failf(CauseDecodeLimit, "a Fetch request has %d bytes, and max-decoded-bytes allows %d", r.size, c.server.cfg.Limits.DecodedBytes)
	case r.who.StandIn && key != kmsg.Fetch && key != kmsg.Metadata && !precedesLogin(key):
		return closure{CloseStandInEnded}
	case c.server.cfg.SNIRouting && c.endpoint.kind == anyBroker && key == kmsg.Produce:
		return failf(CauseWrongBroker, "a write came under the server name %q, which names no broker: with sni-routing, clients must send the name they were given", clip(c.serverName))
	}
	return nil
}

// forward passes the request on, and queues what its response needs.
func (c *conn) forward(r *request, f fate) {
	if c.admitRequest(r, f) {
		c.fromClient.PassEdited(r.tag(), r.body)
	}
}

// admitRequest queues a request for its response, or else drops it.
func (c *conn) admitRequest(r *request, f fate) bool {
	p := pending{who: r.who, correlationID: r.CorrelationID, key: r.Key, version: r.Version, fate: f}
	if c.requests%latencySample == 0 {
		p.sent = c.server.uptime()
	}
	if c.fromClient.Err() == nil && c.expect(p, r.size) {
		return true
	}
	c.fromClient.DropRest()
	return false
}

// tag is the edit that writes the zone into client.id, where the backend needs it.
func (r *request) tag() wire.Edit {
	switch tags := r.who.tags; {
	case kmsg.Key(r.Key) == kmsg.Produce:
		return wire.Edit{At: r.ClientID, With: r.who.writeID}
	case tags != nil && tags.backend.Tags(r.Key):
		return wire.Edit{At: r.ClientID, With: tags.encoded}
	}
	return wire.Edit{}
}
