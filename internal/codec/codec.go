// Package codec turns kmsg's messages into frames and back.
package codec

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

// headerBytes is a response's length and correlation id.
const headerBytes = 8

// Request gives a whole frame.
func Request(req kmsg.Request, correlationID int32, clientID string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, correlationID)
}

// Response gives a whole frame.
func Response(correlationID int32, resp kmsg.Response) ([]byte, error) {
	head := kbin.AppendInt32(make([]byte, 4), correlationID)
	if hasHeaderTags(resp) {
		head = append(head, 0)
	}
	return Reframe(head, resp)
}

// Reframe gives a new frame with the header that DecodeResponse gave, and resp as its body.
func Reframe(head []byte, resp kmsg.Response) ([]byte, error) {
	// head may be the start of the old frame, whose length is a good guess.
	old := int(binary.BigEndian.Uint32(head))
	frame := resp.AppendTo(slices.Grow(slices.Clone(head), old+old/16))
	if frame == nil {
		return nil, TooLong(resp)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame, nil
}

// A client cannot know the broker's versions before ApiVersions, so that header never changes.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions
}

// DecodeResponse also gives the frame's header. The response may alias frame.
func DecodeResponse(frame []byte, key, version int16) (resp kmsg.Response, head []byte, err error) {
	resp = kmsg.ResponseForKey(key)
	body := kbin.Reader{Src: frame[headerBytes:]}
	if peek := body; kmsg.Key(key) == kmsg.ApiVersions && peek.Int16() == kerr.UnsupportedVersion.Code {
		version = 0
	}
	if resp.SetVersion(version); hasHeaderTags(resp) {
		kmsg.SkipTags(&body)
	}
	// Tags that do not fit leave no body, which no response can be decoded from.
	if err := DecodeBody(resp, body.Src); err != nil {
		return nil, nil, err
	}
	return resp, frame[:len(frame)-len(body.Src)], nil
}

// DecodeBody reads body into resp, whose version is set.
func DecodeBody(resp kmsg.Response, body []byte) error {
	if err := resp.ReadFrom(body); err != nil {
		return BadResponse(resp.Key(), resp.GetVersion(), err)
	}
	return nil
}

// TooLong is the only reason for which kmsg encodes nothing.
func TooLong(resp kmsg.Response) error {
	return BadResponse(resp.Key(), resp.GetVersion(), errors.New("a field is too long to encode"))
}

// BadResponse is the failure of a response that cannot be read.
func BadResponse(key, version int16, err error) error {
	return ending.Failf(ending.BadResponse, "%s v%d response: %w", kmsg.NameForKey(key), version, err)
}

// Text gives "" for a null string.
func Text(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}
