package wire

// slideBytes is the most that is moved to close a gap. Less is quicker to move than to send as a piece of its own.
const slideBytes = 2 << 10

// remove takes a field out of the held bytes. Those before it keep their places in Held.
// The caller has allowed for that in the frame's length.
func remove(s *Stream, field Span) {
	held, gap := s.Held(), field.To-field.From
	copy(held[gap:], held[:field.From])
	if run := s.data[s.sent:s.passed]; len(run) <= slideBytes {
		copy(s.data[s.sent+gap:], run)
	} else {
		s.seal()
	}
	s.sent += gap
	s.passed += gap
}

// replaceLast puts with in place of the held bytes from a place on, and passes them all.
// with must not change before the next Flush.
func replaceLast(s *Stream, from int, with []byte) {
	switch end := s.offset(); {
	case s.err != nil:
	case from+len(with) > end:
		s.passed += from
		s.Emit(with)
		s.sent = s.parsed
	case copy(s.Held()[from:], with) < end-from:
		remove(s, Span{from + len(with), end})
	}
	s.passed = s.parsed
}
