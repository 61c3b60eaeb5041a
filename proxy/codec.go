package proxy

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// headerBytes is a response's length and correlation id.
const headerBytes = 8

// maxOptionalDecode bounds requests that are decoded only to improve them.
// kmsg can allocate 32 times its input.
const maxOptionalDecode = 1 << 20

func encodeRequest(req kmsg.Request, correlationID int32, clientID string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, correlationID)
}

func encodeResponse(correlationID int32, resp kmsg.Response) []byte {
	head := kbin.AppendInt32(make([]byte, 4), correlationID)
	if hasHeaderTags(resp) {
		head = append(head, 0)
	}
	return appendBody(head, resp)
}

// appendBody ends a frame whose header is in head.
func appendBody(head []byte, resp kmsg.Response) []byte {
	frame := resp.AppendTo(head)
	if frame != nil {
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	}
	return frame
}

// A client cannot know the broker's versions before ApiVersions, so that header never changes.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions
}

// decodeResponse also gives the frame's header. The response may alias frame.
func decodeResponse(frame []byte, key, version int16) (resp kmsg.Response, head []byte, err error) {
	resp = kmsg.ResponseForKey(key)
	body := kbin.Reader{Src: frame[headerBytes:]}
	if peek := body; kmsg.Key(key) == kmsg.ApiVersions && peek.Int16() == kerr.UnsupportedVersion.Code {
		version = 0
	}
	if resp.SetVersion(version); hasHeaderTags(resp) {
		kmsg.SkipTags(&body)
	}
	// Tags that do not fit leave no body, which no response can be decoded from.
	if err := decodeBody(resp, body.Src); err != nil {
		return nil, nil, err
	}
	return resp, frame[:len(frame)-len(body.Src)], nil
}

func decodeBody(resp kmsg.Response, body []byte) error {
	if err := resp.ReadFrom(body); err != nil {
		return badResponse(resp.Key(), resp.GetVersion(), err)
	}
	return nil
}

// errTooLong is the only reason for which kmsg encodes nothing.
var errTooLong = errors.New("a field is too long to encode")

func badResponse(key, version int16, err error) error {
	return failf(CauseBadResponse, "%s v%d response: %w", kmsg.NameForKey(key), version, err)
}

// decode holds the rest of the broker's response and decodes it.
func decode[R kmsg.Response](c *conn, p *pending) (resp R, head []byte, err error) {
	from := c.broker.stream
	if from.Rest(); from.Err() != nil {
		return resp, nil, from.Err()
	}
	decoded, head, err := decodeResponse(from.Held(), p.key, p.version)
	resp, _ = decoded.(R)
	return resp, head, err
}

// rewrite relays the broker's response as edit leaves it.
func rewrite[R kmsg.Response](c *conn, p *pending, edit func(R)) error {
	resp, head, err := decode[R](c, p)
	if err != nil {
		return err
	}
	edit(resp)
	old := c.broker.stream.Drop()
	frame := appendBody(slices.Grow(slices.Clone(head), len(old)+len(old)/16), resp)
	if frame == nil {
		return badResponse(p.key, p.version, errTooLong)
	}
	c.broker.stream.Emit(frame)
	return nil
}

// decodeRequest holds the rest of the client's request and decodes it into req.
// It reports false for one that is too large or malformed, which is the
// broker's to judge. Either way the request can still be forwarded.
func (c *conn) decodeRequest(r *request, req kmsg.Request) bool {
	if r.size > min(maxOptionalDecode, c.server.cfg.Limits.DecodedBytes) || r.Version > req.MaxVersion() {
		return false
	}
	req.SetVersion(r.Version)
	c.fromClient.Tags(req.IsFlexible())
	r.body.At.From = len(c.fromClient.Held())
	body := c.fromClient.Rest()
	r.body.At.To = r.body.At.From + len(body)
	return c.fromClient.Err() == nil && req.ReadFrom(body) == nil
}
