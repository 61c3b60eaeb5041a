package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func frameOf(size int) []byte { return kbin.AppendBytes(nil, bytes.Repeat([]byte{7}, size)) }

func passAll(s *Stream) {
	for s.Frame(); s.Err() == nil; s.Frame() {
		s.PassRest()
	}
}

func TestFramesOfOneReadGoInOneWrite(t *testing.T) {
	l := &link{in: bytes.Repeat(frameOf(100), 500)}
	s := l.stream(&Pool{})
	if passAll(s); l.writes != 1 || !bytes.Equal(l.out.Bytes(), l.in) || !errors.Is(s.Err(), io.EOF) {
		t.Errorf("%d writes of %d bytes, then %v", l.writes, l.out.Len(), s.Err())
	}
}

func TestLongRunsAreSpliced(t *testing.T) {
	l := &link{in: bytes.Repeat(frameOf(1<<20), 8)}
	passAll(l.stream(&Pool{}))
	if !bytes.Equal(l.out.Bytes(), l.in) || l.spliced < 7<<20 {
		t.Errorf("%d of %d bytes arrived, %d by splice", l.out.Len(), len(l.in), l.spliced)
	}
}

func TestMoreEditsThanOneWriteTakes(t *testing.T) {
	req := kmsg.NewPtrHeartbeatRequest()
	l := &link{in: bytes.Repeat(requestFrame(req, "a"), 1000)}
	s, id := l.stream(&Pool{}), AppendString(nil, "longer", false)
	for s.Frame(); s.Err() == nil; s.Frame() {
		r, _ := RequestHeader(s)
		passEdited(s, Edit{r.ClientID, id})
	}
	if !bytes.Equal(l.out.Bytes(), bytes.Repeat(requestFrame(req, "longer"), 1000)) {
		t.Error("the edited frames differ")
	}
}

func TestDroppedFramesLeaveTheirNeighbours(t *testing.T) {
	for _, size := range []int{0, 10, 1 << 20} {
		both := append(frameOf(size), frameOf(5)...)
		everySplit(t, rand.New(rand.NewPCG(1, 1)), both, frameOf(5), func(s *Stream) {
			s.DropRest()
			s.Frame()
			s.PassRest()
		})
	}
}

func TestShrunkStreamHoldsNoBufferAndLosesNothing(t *testing.T) {
	for _, size := range []int{0, 10, smallBufferBytes - 5, smallBufferBytes} {
		frame := frameOf(size)
		for _, dropped := range []bool{true, false} {
			want := frameOf(5)
			if !dropped {
				want = slices.Concat(frame, want)
			}
			everySplit(t, rand.New(rand.NewPCG(1, 1)), slices.Concat(frame, frameOf(5)), want, func(s *Stream) {
				s.Rest()
				if s.shrink(); size <= 10 && s.pool.largeOnLoan.Load() != 0 {
					t.Fatal("it has kept its buffer")
				}
				if dropped {
					s.DropRest()
				} else {
					s.PassRest()
				}
				s.Frame()
				s.PassRest()
			})
		}
	}
}

func TestMessageLargerThanABufferIsHeldWhole(t *testing.T) {
	frame := frameOf(3 << 20)
	everySplit(t, rand.New(rand.NewPCG(1, 1)), frame, frame, func(s *Stream) {
		if got := len(s.Rest()); got != 3<<20 {
			t.Fatalf("held %d bytes", got)
		}
		s.PassRest()
	})
}

func TestDeclaredLengthAloneTakesNoMemory(t *testing.T) {
	s := (&link{in: frameOf(32 << 20)[:100]}).stream(&Pool{})
	s.Frame()
	if s.Rest(); s.budget.used.Load() != 0 || !errors.Is(s.Err(), io.ErrUnexpectedEOF) {
		t.Errorf("reserved %d bytes, then %v", s.budget.used.Load(), s.Err())
	}
}

func TestHoldLimits(t *testing.T) {
	s := NewStream(&link{in: frameOf(2 << 20)}, &Pool{}, &Budget{Each: 1 << 20, All: 8 << 20})
	s.Frame()
	if s.Rest(); !errors.Is(s.Err(), ErrTooLarge) {
		t.Errorf("over the stream's limit: %v", s.Err())
	}
	s = NewStream(&link{in: frameOf(2 << 20)}, &Pool{}, &Budget{Each: 8 << 20, All: 1 << 20})
	s.Frame()
	if s.Rest(); !errors.Is(s.Err(), ErrNoMemory) {
		t.Errorf("over the shared limit: %v", s.Err())
	}
}

func TestPoolLendsSmallBuffersWhenLargeOnesAreOut(t *testing.T) {
	var pool Pool
	first := pool.Get()
	pool.largeOnLoan.Store(maxLargeBuffers)
	if got := len(pool.Get().Bytes); got != smallBufferBytes {
		t.Errorf("lent %d bytes past the cap", got)
	}
	if pool.Put(first); len(pool.Get().Bytes) != largeBufferBytes {
		t.Error("no large buffer after one came back")
	}
}

// FuzzWalkers requires that no input panics, that cuts change nothing, and that
// a walker passes exactly one frame's length or fails.
func FuzzWalkers(f *testing.F) {
	fetch := kmsg.NewPtrFetchResponse()
	fetch.Version, fetch.Brokers = 16, []kmsg.FetchResponseBroker{{Host: "h"}}
	fetch.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: []byte("records")}}}}
	f.Add(uint8(3), int16(16), uint8(3), responseFrame(fetch)[8:])
	f.Add(uint8(0), int16(9), uint8(1), requestFrame(&kmsg.ProduceRequest{Version: 9}, "")[14:])
	f.Add(uint8(1), int16(10), uint8(1), responseFrame(&kmsg.ProduceResponse{Version: 10})[8:])
	f.Add(uint8(2), int16(15), uint8(9), requestFrame(&kmsg.FetchRequest{Version: 15}, "")[14:])
	f.Add(uint8(4), int16(1), uint8(2), responseFrame(&kmsg.ShareFetchResponse{Version: 1})[8:])
	f.Add(uint8(6), int16(12), uint8(2), responseFrame(&kmsg.MetadataResponse{
		Version: 12, Brokers: []kmsg.MetadataResponseBroker{{Host: "h"}},
		Topics: []kmsg.MetadataResponseTopic{{Partitions: []kmsg.MetadataResponseTopicPartition{{Replicas: []int32{1}}}}},
	})[8:])
	walkers := []func(*Stream, int16){
		func(s *Stream, v int16) { ProduceAcks(s, v); ProduceTimeout(s) },
		func(s *Stream, v int16) { ProduceResponseClean(s, v) },
		func(s *Stream, v int16) {
			s.Prefetch()
			fetch := FetchRequestHead(s, v)
			FetchRequestRest(s, &fetch, func(Topic) {}, func(int32, int64) bool { return true }, func(int32) {})
			var splitter FetchSplitter
			if splitter.Load(s, &fetch); len(splitter.reads) > 0 {
				splitter.AppendRequest(nil, &FetchPart{Version: max(v, FetchHintsVersion), Reads: []int32{0}})
			}
		},
		func(s *Stream, v int16) {
			FetchResponseHead(s, v)
			FetchResponseRest(s, v, func(Topic) {}, func(FetchPartition) FetchAnswer { return FetchAnswer{Preferred: 1} })
		},
		func(s *Stream, v int16) { ShareFetchResponse(s, v) },
		func(s *Stream, _ int16) { RequestHeader(s); s.Tags(true) },
		func(s *Stream, v int16) {
			m := MetadataHead(s, v)
			m.SetHead(m.WithoutTopics())
			m.PassTopics(func(t Topic) bool { return len(t.Name)%2 == 0 })
		},
	}
	var pool Pool
	f.Fuzz(func(t *testing.T, walker uint8, version int16, step uint8, body []byte) {
		frame := kbin.AppendBytes(nil, body)
		walk := func(s *Stream) { walkers[int(walker)%len(walkers)](s, version) }
		whole, wholeErr := walkInSteps(&pool, frame, len(frame), walk)
		cut, cutErr := walkInSteps(&pool, frame, 1+int(step), walk)
		if !errors.Is(cutErr, wholeErr) || wholeErr == nil && (len(whole) != len(frame) || !bytes.Equal(whole, cut)) {
			t.Fatalf("whole: %x, %v\ncut: %x, %v", whole, wholeErr, cut, cutErr)
		}
	})
}
