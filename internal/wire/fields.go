package wire

import (
	"encoding/binary"
	"math"
)

// Span is a field's place in Held, its length prefix included.
type Span struct{ From, To int }

// bytes holds the next n bytes and gives them, or nil after an error.
func (s *Stream) bytes(n int) []byte {
	if n < 0 || n > s.left {
		s.fail(ErrMalformed)
	}
	if s.err != nil || s.filled-s.parsed < n && !s.fill(n) {
		return nil
	}
	s.parsed += n
	s.left -= n
	return s.data[s.parsed-n : s.parsed]
}

// offset gives the place in Held of the next field.
func (s *Stream) offset() int { return s.parsed - s.passed }

// rewind goes back to a place in Held, from which the fields are read again.
func rewind(s *Stream, to int) {
	read := s.offset() - to
	s.parsed, s.left = s.parsed-read, s.left+read
}

func (s *Stream) int16() int16 {
	if b := s.bytes(2); b != nil {
		return int16(binary.BigEndian.Uint16(b))
	}
	return 0
}

func (s *Stream) int32() int32 {
	if b := s.bytes(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (s *Stream) uvarint() int {
	// Nearly all are one byte that has arrived.
	if at := s.parsed; at < s.filled && s.data[at] < 0x80 && s.left > 0 && s.err == nil {
		s.parsed, s.left = at+1, s.left-1
		return int(s.data[at])
	}
	var value uint64
	for shift := 0; shift < 35; shift += 7 {
		b := s.bytes(1)
		if b == nil {
			return 0
		}
		if value |= uint64(b[0]&0x7f) << shift; b[0] < 0x80 && value <= math.MaxInt32 {
			return int(value)
		} else if b[0] < 0x80 {
			break
		}
	}
	s.fail(ErrMalformed)
	return 0
}

// length reads the size of an array or of bytes. Null counts as empty.
func (s *Stream) length(flexible bool) int {
	if flexible {
		return max(s.uvarint()-1, 0)
	}
	return max(int(s.int32()), 0)
}

// more reports whether an array loop goes on, and counts down.
func (s *Stream) more(n *int) bool {
	*n--
	return *n >= 0 && s.err == nil
}

func (s *Stream) string(flexible bool) []byte {
	if flexible {
		return s.bytes(s.length(true))
	}
	return s.bytes(max(int(s.int16()), 0))
}

// Tags holds a tagged-field section, if the message version has them.
func (s *Stream) Tags(flexible bool) {
	if flexible {
		s.tags()
	}
}

func (s *Stream) tags() {
	for n := s.uvarint(); s.more(&n); {
		s.uvarint()
		s.bytes(s.uvarint())
	}
}

// Topic names a topic as a message does: by Name, or else by ID.
type Topic struct {
	Name []byte
	ID   [16]byte
}

func readTopic(s *Stream, byID, flexible bool) (t Topic) {
	if byID {
		copy(t.ID[:], s.bytes(16))
	} else {
		t.Name = s.string(flexible)
	}
	return t
}

// AppendString encodes a string field.
func AppendString[Text string | []byte](dst []byte, value Text, flexible bool) []byte {
	if flexible {
		return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
	}
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(value))), value...)
}

// appendLength encodes the size of an array or of bytes.
func appendLength(dst []byte, n int, flexible bool) []byte {
	if flexible {
		return binary.AppendUvarint(dst, uint64(n)+1)
	}
	return appendInt32(dst, int32(n))
}

func appendInt32(dst []byte, n int32) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }

// appendTags encodes a section with no tags, if the message version has them.
func appendTags(dst []byte, flexible bool) []byte {
	if flexible {
		return append(dst, 0)
	}
	return dst
}

func appendTopic(dst []byte, t *Topic, byID, flexible bool) []byte {
	if byID {
		return append(dst, t.ID[:]...)
	}
	return AppendString(dst, t.Name, flexible)
}
