package session

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
)

// loginFrameBytes is what a broker allows before authentication.
const loginFrameBytes = 512 << 10

// request is the client's frame that is being relayed.
type request struct {
	*relay.Request
	api *api
	who *identity
	// body is an edit to make after the header, and response is what the answer is given to.
	body     wire.Edit
	response responder
	// greeting is a decoded ApiVersions.
	greeting *kmsg.ApiVersionsRequest
}

// note is what a response needs to know of its request.
type note struct {
	who      *identity
	response responder
	// own is set if the request was the proxy's.
	own bool
	// sent is the uptime at which a request sampled for latency was read.
	sent time.Duration
}

type pending = relay.Pending[note]

// A responder runs on the response pump, and must pass on or drop all of one response.
type responder func(*Session, *pending) error

// handler is a Session as the relay sees it.
type handler Session

func (h *handler) Request(frame *relay.Request) error {
	s, r := (*Session)(h), &h.request
	// An idle connection must not keep what its last request decoded.
	defer func() { *r = request{} }()
	*r = request{Request: frame, who: s.who.Load()}
	if size := r.Size - 4; size > loginFrameBytes && s.login.awaited(s.shared) {
		return ending.Failf(ending.FrameLimit, "a request of %d bytes came before authentication, when the limit is %d", size, loginFrameBytes)
	}
	if s.login.raw {
		r.Key, r.api = relay.RawToken, apiFor(relay.RawToken)
	} else if err := h.admit(r); err != nil {
		return err
	}
	s.shows(r.who, r.api.shows)
	if r.api.is&toCoordinator != 0 {
		s.reachesCoordinator()
	}
	if r.api.is&namesGroup != 0 {
		noteGroup(s, r)
	}
	r.response = r.api.response
	return r.api.request(s, r)
}

// admit reads a request's header, and gets the broker connection ready for it.
func (h *handler) admit(r *request) error {
	s := (*Session)(h)
	clientID, err := s.conn.ReadHeader()
	if err != nil {
		return err
	}
	if r.who != nil && r.who.id == string(clientID) {
		r.who = s.identifyAs(r.who.id, r.who.rack)
	} else {
		r.who = s.identifyAs(string(clientID), "")
	}
	r.api = apiFor(r.Key)
	if err := s.shared.permit(r); err != nil {
		return err
	}
	if r.api.check != nil {
		if err := r.api.check(s, r); err != nil {
			return err
		}
	}
	if r.who.link != nil && !s.login.tentative && !s.login.mustRenew(s.shared) {
		return nil
	}
	if err := prepare(s, r); err != nil {
		return err
	}
	r.who = s.identity()
	return s.shared.permit(r)
}

func (sh *Shared) permit(r *request) error {
	switch key := kmsg.Key(r.Key); {
	case r.Key < 0 || r.Version < 0:
		return ending.Failf(ending.BadRequest, "API key %d, version %d is not Kafka", r.Key, r.Version)
	case slices.Contains(sh.ForbiddenKeys, r.Key):
		return ending.Failf(ending.Forbidden, "%s (API key %d) is in forbidden-api-keys", key.Name(), r.Key)
	case r.api.is&forControllers != 0:
		return ending.Failf(ending.Forbidden, "%s is for controllers, which the proxy does not front", key.Name())
	case r.Version > r.api.newest:
		return ending.Failf(ending.BadRequest, "%s v%d is newer than the proxy offered in ApiVersions", key.Name(), r.Version)
	case r.who.StandIn && r.api.is&standsIn == 0:
		return ending.StandInEnded
	}
	return nil
}

func (h *handler) Response(p *pending, size int) error {
	s := (*Session)(h)
	err := p.Note.response(s, p)
	if broken := s.conn.FromBroker().Err(); errors.Is(broken, wire.ErrMalformed) {
		return codec.BadResponse(p.Key, p.Version, broken)
	} else if err != nil || broken != nil {
		return err
	}
	if served := &s.attribution.served; !p.Step && !served.Load() {
		served.Store(true)
	}
	if p.Note.own {
		s.ledger.Told(size)
		return nil
	}
	kind := apiFor(p.Key).kind
	s.ledger.Received(kind, size)
	if p.Note.sent != 0 {
		s.shared.Counters.Time(kind, s.shared.uptime()-p.Note.sent)
	}
	return nil
}

func (h *handler) Tick(status relay.Status) error { return watch((*Session)(h), status) }

func (h *handler) Abandoned(p pending) {
	if apiFor(p.Key).kind == stats.Produce {
		p.Note.who.client.keyless.WriteFailed(h.shared.Now())
	}
}

func (h *handler) Ending(err error) {
	if h.shared.ctx.Err() != nil {
		return
	}
	fields := []zap.Field{zap.Stringer("client", h.origin.Source), zap.Stringer("listener", h.origin.Listener)}
	if who := h.who.Load(); who != nil {
		fields = append(fields, zap.String("client_id", clip(who.id)))
	}
	if l := h.link.Load(); l != nil {
		fields = append(fields, zap.String("broker", l.address))
	}
	h.shared.Report(err, fields...)
}

func (h *handler) Closed() {
	s := (*Session)(h)
	if who := s.who.Load(); who != nil {
		s.mu.Lock()
		s.flushLedger()
		if who.link != nil {
			s.countConnection(who)
		}
		s.reads.close(s.shared.Now())
		s.mu.Unlock()
		// The client is likely to reconnect, and must be remembered when it does.
		s.shared.keepClient(who.client)
		who.client.bill.countConnections(-1)
	}
	s.onClose(s)
}
