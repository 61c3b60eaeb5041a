package wire

import "encoding/binary"

// Request is the part of a request header that all versions share. Flexible
// versions follow it with Tags.
type Request struct {
	Key, Version  int16
	CorrelationID int32
	// ClientID is never compact, whatever the version.
	ClientID Span
}

// RequestHeader reads the header that follows Frame, and gives client.id too.
func RequestHeader(s *Stream) (r Request, clientID []byte) {
	r.Key, r.Version, r.CorrelationID = s.int16(), s.int16(), s.int32()
	r.ClientID.From = s.offset()
	clientID = s.string(false)
	r.ClientID.To = s.offset()
	return r, clientID
}

// ResponseHeader reads the correlation id that follows Frame.
func ResponseHeader(s *Stream) int32 { return s.int32() }

// Edit replaces a field. An Edit with nil With changes nothing.
type Edit struct {
	At   Span
	With []byte
}

// ApplyEdits queues a frame that is held from its start as far as its last edit. The edits are in
// frame order. The frame's length is corrected, and its bytes are not moved.
func ApplyEdits(s *Stream, edits ...Edit) {
	if s.err != nil {
		return
	}
	held := s.Held()
	size, edited := len(held)-4+s.left, false
	for _, e := range edits {
		if e.With != nil {
			size += len(e.With) - (e.At.To - e.At.From)
			edited = true
		}
	}
	if edited {
		binary.BigEndian.PutUint32(held, uint32(size))
		start := s.passed
		for _, e := range edits {
			if e.With != nil {
				s.passed = start + e.At.From
				s.Emit(e.With)
				s.sent, s.passed = start+e.At.To, start+e.At.To
			}
		}
	}
}
