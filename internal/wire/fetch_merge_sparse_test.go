package wire

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// beginSparse gives every partition to Blank, each topic's answered ones first. It gives
// the response that merger must make, and which of the partitions are answered.
func (m merging) beginSparse(merger *FetchMerger, version int16) (want *kmsg.FetchResponse, answered []bool) {
	want = m.begin(&FetchMerger{}, version)
	whole := want.Topics
	want.Topics = slices.Clone(m.answer.Topics)
	merger.Begin(version, 5)
	for number, topic := range whole {
		inAnswer := len(topic.Partitions) - m.blanks[number]
		for i := range topic.Partitions {
			merger.Blank(number, numberedTopic(version, number), headOf(&topic.Partitions[i]))
			answered = append(answered, i < inAnswer)
		}
		want.Topics = append(want.Topics, kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: topic.Partitions[inAnswer:]})
	}
	return want, answered
}

func (m merging) walkSparse(merger *FetchMerger, version int16) func(*Stream) {
	return func(s *Stream) {
		_, answered := m.beginSparse(merger, version)
		ResponseHeader(s)
		merger.PassSparse(s, FetchResponseHead(s, m.answer.Version), func(Topic) {},
			func(p FetchPartition) FetchAnswer { return p.FetchAnswer }, func(read int32) bool { return answered[read] })
		s.Flush()
	}
}

func TestSparseAnswerIsFilledIn(t *testing.T) {
	var merger FetchMerger
	everyVersion(t, 7, MaxFetchVersion, kmsg.NewPtrFetchResponse, func(t *testing.T, rng *rand.Rand, answer *kmsg.FetchResponse) {
		version := answer.Version
		for _, answer.Version = range partVersions(version) {
			m := newMerging(rng, answer, []int{3, 3, 3, 140}[rng.IntN(4)])
			frame := responseFrame(answer)
			out := walkOnce(t, frame, m.walkSparse(&merger, version))
			everySplit(t, rng, frame, out, m.walkSparse(&merger, version))
			want, _ := m.beginSparse(&merger, version)
			if version < 12 {
				filler := strings.Repeat(" ", len(out)-len(responseFrame(want))-emptyFillerBytes)
				want.Topics = append(want.Topics, kmsg.FetchResponseTopic{Topic: filler})
			}
			requireResponse(t, out, want)
		}
	})
}

func TestSparseAnswerWithAStrayPartitionFailsTheMerge(t *testing.T) {
	for _, version := range []int16{10, 16} {
		wrong := oneOfTwo(version).answer
		wrong.Topics[0].Partitions = slices.Repeat(wrong.Topics[0].Partitions, 2)
		s := (&link{in: responseFrame(wrong)}).stream(&Pool{})
		s.Frame()
		if oneOfTwo(version).walkSparse(&FetchMerger{}, version)(s); !errors.Is(s.Err(), ErrMalformed) {
			t.Errorf("v%d: got %v", version, s.Err())
		}
	}
}

func TestRoomBeyondTheLongestNameGoesToSeveralFillers(t *testing.T) {
	m := oneOfTwo(10)
	m.answer.Topics[0].Partitions = slices.Repeat(m.answer.Topics[0].Partitions, 2000)
	out, got := walkOnce(t, responseFrame(m.answer), m.walkSparse(&FetchMerger{}, 10)), &kmsg.FetchResponse{Version: 10}
	if err := got.ReadFrom(out[8:]); err != nil || len(got.Topics) != 1+2+3 || !slices.Equal(responseFrame(got)[8:], out[8:]) {
		t.Errorf("%d topics in %d bytes, of which they fill %d: %v", len(got.Topics), len(out), len(responseFrame(got)), err)
	}
}
