package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// link is a Source, Sink and Splicer in memory. No read goes past a cut.
type link struct {
	in      []byte
	at      int
	cuts    []int
	piped   []byte
	out     bytes.Buffer
	writes  int
	spliced int
	// truthful is set if in holds only whole frames.
	truthful bool
}

func (l *link) next(limit int) []byte {
	for len(l.cuts) > 0 && l.cuts[0] <= l.at {
		l.cuts = l.cuts[1:]
	}
	end := min(len(l.in), l.at+limit)
	if len(l.cuts) > 0 {
		end = min(end, l.cuts[0])
	}
	piece := l.in[l.at:end]
	l.at = end
	return piece
}

func (l *link) ReadInto(lender Lender) (int, error) {
	// A socket tries, finds nothing and waits. What it saw of the buffer must not matter.
	lender.Space()[0] = 0xee
	if l.truthful && lender.Wanted() > len(l.in)-l.at {
		panic("the stream would wait for bytes that never come")
	}
	lender.Idle()
	if l.at == len(l.in) {
		return 0, io.EOF
	}
	space := lender.Space()
	return copy(space, l.next(len(space))), nil
}

func (l *link) WritePieces(pieces [][]byte) error {
	l.writes++
	for _, piece := range pieces {
		l.out.Write(piece)
	}
	return nil
}

func (l *link) SpliceIn(n int) (int, error) {
	if l.at == len(l.in) {
		return 0, io.EOF
	}
	l.piped = l.next(n)
	l.spliced += len(l.piped)
	return len(l.piped), nil
}

func (l *link) SpliceOut() error {
	l.out.Write(l.piped)
	return nil
}

func (l *link) stream(pool *Pool) *Stream {
	s := NewStream(l, pool, &Budget{Each: 64 << 20, All: 64 << 20})
	s.To(l, l)
	return s
}

// everySplit walks two copies of frame, cut in two at every place, byte by byte,
// and at random, and requires two copies of want each time.
func everySplit(t *testing.T, rng *rand.Rand, frame, want []byte, walk func(*Stream)) {
	t.Helper()
	var splits [][]int
	var everyByte, random []int
	for at := 1; at <= min(len(frame), 1500); at++ {
		everyByte = append(everyByte, at)
		if len(frame) <= 1500 {
			splits = append(splits, []int{at})
		}
	}
	for at := 0; at < 2*len(frame); at += 1 + rng.IntN(1+len(frame)/4) {
		random = append(random, at)
	}
	var pool Pool
	for _, cuts := range append(splits, nil, everyByte, random) {
		l := &link{in: bytes.Repeat(frame, 2), cuts: cuts, truthful: true}
		s := l.stream(&pool)
		for range 2 {
			s.Frame()
			walk(s)
		}
		if s.Flush(); s.Err() != nil {
			t.Fatalf("cuts %v: %v", cuts, s.Err())
		}
		if s.Close(); pool.largeOnLoan.Load() != 0 || s.budget.used.Load() != 0 {
			t.Fatal("memory was not given back")
		}
		if got := l.out.Bytes(); !bytes.Equal(got, bytes.Repeat(want, 2)) {
			t.Fatalf("cuts %.20v:\n got %.300x\nwant %.300x", cuts, got, want)
		}
	}
}

// everyVersion runs check on seeded random messages. One in five has large records.
func everyVersion[M interface{ SetVersion(int16) }](t *testing.T, first, last int16, fresh func() M, check func(*testing.T, *rand.Rand, M)) {
	for version := first; version <= last; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, uint64(version)))
			for round := range 10 {
				message, maxBytes := fresh(), 20
				if round%5 == 4 {
					maxBytes = 500_000
				}
				randomize(rng, reflect.ValueOf(message).Elem(), maxBytes)
				message.SetVersion(version)
				check(t, rng, message)
			}
		})
	}
}

func randomize(rng *rand.Rand, v reflect.Value, maxBytes int) {
	if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
		for range rng.IntN(6) - 3 {
			tags.Set(uint32(50+rng.IntN(200)), make([]byte, rng.IntN(5)))
		}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			randomize(rng, v.Field(i), maxBytes)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			records := make([]byte, rng.IntN(maxBytes))
			_, _ = rand.NewChaCha8([32]byte{byte(rng.Uint32())}).Read(records)
			if rng.IntN(5) > 0 {
				v.SetBytes(records)
			}
			return
		}
		if n := rng.IntN(5) - 1; n >= 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			randomize(rng, v.Index(i), maxBytes)
		}
	case reflect.Pointer:
		if rng.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			randomize(rng, v.Elem(), maxBytes)
		}
	case reflect.String:
		v.SetString(fmt.Sprint("text-", rng.IntN(1<<rng.IntN(30))))
	case reflect.Uint8:
		v.SetUint(rng.Uint64N(256))
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt([]int64{0, -1, rng.Int64() >> (64 - v.Type().Bits())}[rng.IntN(3)])
	}
}

func requestFrame(req kmsg.Request, clientID string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, 77)
}

func responseFrame(resp kmsg.Response) []byte {
	frame := []byte{0, 0, 0, 0, 0, 0, 0, 77}
	if resp.IsFlexible() {
		frame = append(frame, 1, 9, 2, 'h', 'i')
	}
	frame = resp.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// walkOnce gives what walk makes of a whole frame.
func walkOnce(t *testing.T, frame []byte, walk func(*Stream)) []byte {
	t.Helper()
	l := &link{in: frame}
	s := l.stream(&Pool{})
	s.Frame()
	walk(s)
	if s.Flush(); s.Err() != nil {
		t.Fatal(s.Err())
	}
	return l.out.Bytes()
}

// walkInSteps passes a frame that comes so many bytes at a time.
func walkInSteps(pool *Pool, frame []byte, step int, walk func(*Stream)) ([]byte, error) {
	l := &link{in: frame}
	for at := 0; at < len(frame); at += step {
		l.cuts = append(l.cuts, at)
	}
	s := l.stream(pool)
	defer s.Close()
	s.Frame()
	walk(s)
	s.PassRest()
	s.Flush()
	return l.out.Bytes(), s.Err()
}

// named describes a topic as a message of this version names it.
func named(version int16, name string, id [16]byte) string {
	if version >= 13 {
		return describe(Topic{ID: id})
	}
	return describe(Topic{Name: []byte(name)})
}

func describe(t Topic) string { return fmt.Sprintf("%s/%x", t.Name, t.ID) }

func passEdited(s *Stream, edits ...Edit) {
	ApplyEdits(s, edits...)
	s.PassRest()
}
