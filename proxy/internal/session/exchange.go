package session

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
)

const (
	// latencySample times one request in this many, which keeps the clock off the hot path.
	latencySample = 16
	// maxOptionalDecode bounds requests that are decoded only to improve them.
	// kmsg can allocate 32 times its input.
	maxOptionalDecode = 1 << 20
	// ownCorrelationID could be any number; this one is recognisable in a broker's request log.
	ownCorrelationID = 0x7a6f6e65
)

// forward passes the request on. It never fails, but has the form of a handler's result.
func (s *Session) forward(r *request) error {
	s.send(r, false)
	return nil
}

func (s *Session) send(r *request, awaited bool) {
	p := pending{
		Note: note{who: r.who, response: r.response}, CorrelationID: r.CorrelationID, Key: r.Key, Version: r.Version,
		Step: r.api.is&step != 0, Awaited: awaited, Spared: r.api.is&spared != 0,
	}
	if r.Number%latencySample == 0 {
		p.Note.sent = s.shared.uptime()
	}
	if s.conn.Forward(p, r.tag(), r.body) {
		s.passRest(r)
	}
}

// passRest passes and counts a request whose edits have been applied.
func (s *Session) passRest(r *request) {
	s.ledger.Sent(r.api.kind, r.Size)
	if r.api.kind == stats.Produce && s.shared.CountBy[stats.Topic] {
		passCountedWrites(s, r.Version)
		askTopicNames(s)
	} else {
		s.conn.FromClient().PassRest()
	}
}

// tag is the edit that writes the zone into client.id, where the backend needs it.
func (r *request) tag() wire.Edit { return wire.Edit{At: r.ClientID, With: r.who.idField(r.Key)} }

// reply drops the client's request and answers it with resp.
func (s *Session) reply(r *request, resp kmsg.Response) error {
	frame, err := codec.Response(r.CorrelationID, resp)
	if err != nil {
		return err
	}
	return s.conn.Reply(relay.Frame(frame))
}

// answerWith sends the client a response that was captured, and has been edited since.
func (s *Session) answerWith(head []byte, resp kmsg.Response) error {
	frame, err := codec.Reframe(head, resp)
	if err != nil {
		return err
	}
	return s.conn.InTurn(relay.Frame(frame))
}

// inject sends a request of the proxy's own ahead of the client's held one, under the client's login.
func (s *Session) inject(req kmsg.Request, response responder) {
	s.injectAs(s.who.Load().idFor(req.Key()), req, response, false)
}

func (s *Session) injectAs(clientID string, req kmsg.Request, response responder, awaited bool) {
	a, frame := apiFor(req.Key()), codec.Request(req, ownCorrelationID, clientID)
	p := pending{
		Note: note{who: s.who.Load(), response: response, own: true}, CorrelationID: ownCorrelationID, Key: req.Key(), Version: req.GetVersion(),
		// Nothing follows from a question that nobody waits for.
		Step: awaited && a.is&step != 0, Awaited: awaited,
	}
	if s.conn.Inject(p, frame) {
		s.ledger.Asked(len(frame))
	}
}

// awaitCaptured waits for every response that is due, and gives the one captured, if any.
func (s *Session) awaitCaptured() ([]byte, error) {
	if err := s.conn.AwaitResponses(); err != nil {
		return nil, err
	}
	frame := s.captured
	s.captured = nil
	return frame, nil
}

// asker lets the request pump inject a request, at the version that it has, and wait for the response.
type asker struct{ *Session }

func (a asker) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			a.conn.Abort(ending.Failf(ending.HandshakeTimeout, "the broker did not answer the proxy's %s in time", kmsg.NameForKey(req.Key())))
		}
	})()
	a.injectAs(a.who.Load().idFor(req.Key()), req, captureResponse, true)
	frame, err := a.awaitCaptured()
	if err != nil {
		return nil, err
	}
	resp, _, err := codec.DecodeResponse(frame, req.Key(), req.GetVersion())
	return resp, err
}

// patientAsker is for a connection that is in use. Its timeout starts once
// the requests ahead have been answered, which may rightly take minutes.
type patientAsker struct{ *Session }

func (a patientAsker) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if err := a.conn.AwaitResponses(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.shared.HandshakeTimeout)
	defer cancel()
	return asker(a).Request(ctx, req)
}

// decodeRequest holds the rest of the client's request and decodes it into req, which can be done once.
// It reports false for one that is too large or malformed, which is the broker's to judge. Either way
// the request can still be forwarded.
func (s *Session) decodeRequest(r *request, req kmsg.Request) bool {
	if r.Size > min(maxOptionalDecode, s.shared.DecodedBytes) || r.Version > req.MaxVersion() {
		return false
	}
	from := s.conn.FromClient()
	req.SetVersion(r.Version)
	from.Tags(req.IsFlexible())
	r.body.At.From = len(from.Held())
	body := from.Rest()
	r.body.At.To = r.body.At.From + len(body)
	return from.Err() == nil && req.ReadFrom(body) == nil
}
