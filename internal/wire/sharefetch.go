package wire

// MaxShareFetchVersion is the newest ShareFetch that the walker knows.
const MaxShareFetchVersion = 2

// ShareFetchResponse passes a ShareFetch response from the end of its
// ResponseHeader, with its broker endpoints blanked.
func ShareFetchResponse(s *Stream, version int16) {
	s.Tags(true)
	s.bytes(6) // throttle, error
	s.string(true)
	if version >= 1 {
		s.bytes(4) // acquisition lock timeout
	}
	for topics := s.length(true); s.more(&topics); {
		s.bytes(16)
		for partitions := s.length(true); s.more(&partitions); {
			s.bytes(6) // index, error
			s.string(true)
			s.bytes(2) // acknowledge error
			s.string(true)
			s.bytes(8) // current leader
			s.Tags(true)
			s.Pass(s.length(true))
			for acquired := s.length(true); s.more(&acquired); {
				s.Pass(18)
				s.Tags(true)
			}
			s.Tags(true)
		}
		s.Tags(true)
	}
	const emptyArray = 1
	if tail := s.Rest(); len(tail) > 0 && tail[0] != emptyArray {
		tail[0] = emptyArray
		padTags(s, tail[1:])
	}
	s.PassRest()
}
