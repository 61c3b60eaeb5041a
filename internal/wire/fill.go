package wire

// fill waits until n unread bytes are in the buffer.
func (s *Stream) fill(n int) bool {
	for s.err == nil && s.filled-s.parsed < n {
		// Nothing may wait in the queue while the source is waited for.
		if s.Flush(); s.err != nil || !s.makeRoom(s.parsed-s.passed+n) {
			break
		}
		stalls := s.inFrame()
		if stalls {
			s.await(WaitSource)
		}
		read, err := s.src.ReadInto((*lender)(s))
		if stalls {
			s.await(NoWait)
		}
		if err != nil {
			s.failRead(err)
		}
		s.filled += read
		s.shortReads -= min(s.shortReads, 1)
	}
	return s.err == nil
}

// makeRoom moves the held and unread bytes to the front of a buffer with space
// after them. It grows only as bytes arrive, never by what a peer declares.
func (s *Stream) makeRoom(want int) bool {
	if want > s.budget.Each {
		s.fail(ErrTooLarge)
		return false
	}
	kept, to := s.data[s.passed:s.filled], s.data
	switch {
	case s.buf == nil:
		// Space will borrow one.
	case len(kept) == len(s.data):
		size := min(4*len(kept), s.budget.Each, s.parsed+s.left)
		if !s.budget.reserve(size) {
			s.fail(ErrNoMemory)
			return false
		}
		to = make([]byte, size)
		s.unreserve()
	case s.passed == 0:
		return true
	case s.oversize() && len(kept) < len(s.buf.Bytes):
		to = s.buf.Bytes
		s.unreserve()
	}
	copy(to, kept)
	s.data, s.sent, s.passed, s.parsed, s.filled = to, 0, 0, s.parsed-s.passed, len(kept)
	return true
}

func (s *Stream) oversize() bool { return len(s.data) > len(s.buf.Bytes) }

func (s *Stream) unreserve() {
	if s.oversize() {
		s.budget.reserve(-len(s.data))
	}
}

func (s *Stream) borrow() {
	if s.buf == nil {
		s.buf = s.pool.Get()
		copy(s.buf.Bytes, s.data[:s.filled])
		s.data = s.buf.Bytes
	}
}

func (s *Stream) release() {
	if s.buf != nil {
		s.unreserve()
		s.pool.Put(s.buf)
	}
	s.buf, s.data, s.sent, s.passed, s.parsed, s.filled = nil, nil, 0, 0, 0, 0
}

// shrink gives the buffer back ahead of a long wait, if the held and unread bytes are few enough to keep a copy of.
func (s *Stream) shrink() {
	if s.Flush(); s.buf == nil || s.filled-s.passed >= smallBufferBytes {
		return
	}
	held := s.parsed - s.passed
	s.copied = append(s.copied[:0], s.data[s.passed:s.filled]...)
	s.release()
	s.data, s.parsed, s.filled = s.copied, held, len(s.copied)
}

// lender is the face that a Stream shows its Source.
type lender Stream

func (l *lender) Space() []byte {
	(*Stream)(l).borrow()
	space := l.data[l.filled:]
	if l.shortReads > 0 {
		return space[:min(len(space), shortReadBytes)]
	}
	return space
}

func (l *lender) Wanted() int { return l.left - (l.filled - l.parsed) }

func (l *lender) Idle() {
	if l.filled == 0 {
		(*Stream)(l).release()
	}
}
