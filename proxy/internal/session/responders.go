package session

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
)

func passResponse(s *Session, _ *pending) error {
	s.conn.FromBroker().PassRest()
	return nil
}

// captureResponse keeps the frame for awaitCaptured.
func captureResponse(s *Session, _ *pending) error {
	from := s.conn.FromBroker()
	from.Rest()
	s.captured = slices.Clone(from.Drop())
	return nil
}

// takeResponse decodes a response in place of passing it. What it gives is good until the next is read.
func takeResponse[R kmsg.Response](s *Session, p *pending) (resp R, head []byte, err error) {
	from := s.conn.FromBroker()
	from.Rest()
	if from.Err() != nil {
		return resp, nil, from.Err()
	}
	decoded, head, err := codec.DecodeResponse(from.Drop(), p.Key, p.Version)
	resp, _ = decoded.(R)
	return resp, head, err
}

// absorbing is the responder for a request of the proxy's own, whose answer the client never sees.
func absorbing[R kmsg.Response](learn func(who *identity, resp R)) responder {
	return func(s *Session, p *pending) error {
		resp, _, err := takeResponse[R](s, p)
		if err == nil {
			learn(p.Note.who, resp)
		}
		return err
	}
}

// rewrite relays the broker's response as edit leaves it.
func rewrite[R kmsg.Response](s *Session, p *pending, edit func(R)) error {
	resp, head, err := takeResponse[R](s, p)
	if err != nil {
		return err
	}
	edit(resp)
	frame, err := codec.Reframe(head, resp)
	s.conn.FromBroker().Emit(frame)
	return err
}
