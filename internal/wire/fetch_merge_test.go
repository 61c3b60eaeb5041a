package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// merging is an answer, and the partitions that are to be shown beside it.
type merging struct {
	answer *kmsg.FetchResponse
	// blanks counts them for each of the answer's topics, and then for each topic that it lacks.
	blanks []int
}

func numberedTopic(version int16, number int) *Topic {
	if version >= 13 {
		return &Topic{ID: [16]byte{byte(number + 1)}}
	}
	return &Topic{Name: fmt.Append(nil, "topic-", number)}
}

func newMerging(rng *rand.Rand, answer *kmsg.FetchResponse, mostBlanks int) merging {
	m := merging{answer: answer}
	answer.ErrorCode, answer.UnknownTags = 0, kmsg.Tags{}
	answer.Topics = slices.DeleteFunc(answer.Topics, func(t kmsg.FetchResponseTopic) bool { return len(t.Partitions) == 0 })
	for i := range answer.Topics {
		t := numberedTopic(answer.Version, i)
		answer.Topics[i].Topic, answer.Topics[i].TopicID = string(t.Name), t.ID
		m.blanks = append(m.blanks, rng.IntN(2)*rng.IntN(mostBlanks))
	}
	for range rng.IntN(3) {
		m.blanks = append(m.blanks, 1+rng.IntN(mostBlanks))
	}
	for i := range answer.Brokers {
		answer.Brokers[i].Host = "secret-host"
	}
	return m
}

// begin readies merger, and gives the response that it must make.
func (m merging) begin(merger *FetchMerger, version int16) *kmsg.FetchResponse {
	merger.Begin(version, 5)
	want := &kmsg.FetchResponse{Version: version, ThrottleMillis: m.answer.ThrottleMillis}
	for number, blanks := range m.blanks {
		t := numberedTopic(version, number)
		topic := kmsg.FetchResponseTopic{Topic: string(t.Name), TopicID: t.ID}
		if number < len(m.answer.Topics) {
			topic = m.answer.Topics[number]
			topic.Partitions = slices.Clone(topic.Partitions)
		}
		for range topic.Partitions {
			merger.Expect(number, t)
		}
		for index := range int32(blanks) {
			p := kmsg.NewFetchResponseTopicPartition()
			p.Partition, p.HighWatermark, p.LastStableOffset, p.LogStartOffset = index, 9, 8, 7
			p.AbortedTransactions, p.RecordBatches = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}, []byte{}
			topic.Partitions = append(topic.Partitions, p)
			merger.Blank(number, t, headOf(&p))
		}
		want.Topics = append(want.Topics, topic)
	}
	return want
}

func (m merging) walk(merger *FetchMerger, version int16) func(*Stream) {
	return func(s *Stream) {
		m.begin(merger, version)
		ResponseHeader(s)
		head := FetchResponseHead(s, m.answer.Version)
		FetchHasRecords(s, head, nil, nil)
		merger.Pass(s, head, func(Topic) {}, func(p FetchPartition) FetchAnswer { return p.FetchAnswer })
	}
}

// requireResponse allows tags at the end that no client knows.
func requireResponse(t *testing.T, frame []byte, want *kmsg.FetchResponse) {
	t.Helper()
	body := kbin.Reader{Src: frame}
	if size, id := body.Int32(), body.Int32(); int(size) != len(frame)-4 || id != 5 || bytes.Contains(frame, []byte("secret-host")) {
		t.Fatalf("length %d of %d, correlation id %d, or a broker's address", size, len(frame)-4, id)
	}
	if want.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	got := kmsg.FetchResponse{Version: want.Version}
	if err := got.ReadFrom(body.Src); err != nil {
		t.Fatal(err)
	}
	want.UnknownTags = got.UnknownTags
	if encoded := want.AppendTo(nil); !bytes.Equal(body.Src, encoded) {
		t.Fatalf("\n got %.300x\nwant %.300x", body.Src, encoded)
	}
}

func TestMergedResponseAgreesWithKmsg(t *testing.T) {
	var merger FetchMerger
	everyVersion(t, MinFetchVersion, MaxFetchVersion, kmsg.NewPtrFetchResponse, func(t *testing.T, rng *rand.Rand, answer *kmsg.FetchResponse) {
		version := answer.Version
		for _, answer.Version = range partVersions(version) {
			// The larger makes counts outgrow one byte.
			m := newMerging(rng, answer, []int{3, 3, 3, 300}[rng.IntN(4)])
			frame := responseFrame(answer)
			out := walkOnce(t, frame, m.walk(&merger, version))
			requireResponse(t, out, m.begin(&merger, version))
			everySplit(t, rng, frame, out, func(s *Stream) {
				m.walk(&merger, version)(s)
				s.Flush()
			})
		}
	})
}

func TestEmptyResponseAgreesWithKmsg(t *testing.T) {
	var merger FetchMerger
	for version := int16(MinFetchVersion); version <= MaxFetchVersion; version++ {
		want := merging{&kmsg.FetchResponse{}, []int{1, 200, 3}}.begin(&merger, version)
		requireResponse(t, merger.Empty(), want)
	}
}

func TestLookingAheadFindsRecords(t *testing.T) {
	everyVersion(t, MinFetchVersion, MaxFetchVersion, kmsg.NewPtrFetchResponse, func(t *testing.T, rng *rand.Rand, resp *kmsg.FetchResponse) {
		wantFound, wantEmpty := false, 0
		for _, topic := range resp.Topics {
			for i := range topic.Partitions {
				if rng.IntN(4) > 0 {
					topic.Partitions[i].RecordBatches = nil
				}
				if wantFound = wantFound || len(topic.Partitions[i].RecordBatches) > 0; !wantFound {
					wantEmpty++
				}
			}
		}
		frame := responseFrame(resp)
		everySplit(t, rng, frame, frame, func(s *Stream) {
			ResponseHeader(s)
			shown := 0
			found, empty := FetchHasRecords(s, FetchResponseHead(s, resp.Version), nil, func(FetchPartition) { shown++ })
			if found != wantFound || empty != wantEmpty || shown != empty {
				t.Fatalf("found %t after %d, with %d shown; want %t after %d", found, empty, shown, wantFound, wantEmpty)
			}
			s.PassRest()
		})
	})
}

func oneOfTwo(version int16) merging {
	t := numberedTopic(version, 0)
	return merging{&kmsg.FetchResponse{Version: max(version, FetchHintsVersion), Topics: []kmsg.FetchResponseTopic{{
		Topic: string(t.Name), TopicID: t.ID, Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: []byte("records")}},
	}}}, []int{130, 1}}
}

func TestAnswerToAnotherRequestFailsTheMerge(t *testing.T) {
	for name, spoil := range map[string]func(*kmsg.FetchResponseTopic){
		"another topic":    func(t *kmsg.FetchResponseTopic) { t.Topic, t.TopicID = "other", [16]byte{99} },
		"a partition less": func(t *kmsg.FetchResponseTopic) { t.Partitions = nil },
		"a partition more": func(t *kmsg.FetchResponseTopic) { t.Partitions = append(t.Partitions, t.Partitions...) },
	} {
		for _, version := range []int16{4, 11, 16} {
			wrong := oneOfTwo(version).answer
			spoil(&wrong.Topics[0])
			s := (&link{in: responseFrame(wrong)}).stream(&Pool{})
			s.Frame()
			if oneOfTwo(version).walk(&FetchMerger{}, version)(s); !errors.Is(s.Err(), ErrMalformed) {
				t.Errorf("%s, v%d: got %v", name, version, s.Err())
			}
		}
	}
}

// FuzzMerger requires that no answer panics, that cuts change nothing, and that the length given is the length sent.
func FuzzMerger(f *testing.F) {
	for _, version := range []int16{4, 10, 12, 17} {
		f.Add(uint8(version-MinFetchVersion), uint8(3), responseFrame(oneOfTwo(version).answer)[4:])
	}
	var pool Pool
	f.Fuzz(func(t *testing.T, pick, step uint8, body []byte) {
		version, frame := MinFetchVersion+int16(pick)%(MaxFetchVersion-MinFetchVersion+1), kbin.AppendBytes(nil, body)
		for _, walk := range []func(*Stream){oneOfTwo(version).walk(&FetchMerger{}, version), oneOfTwo(version).walkSparse(&FetchMerger{}, version)} {
			whole, wholeErr := walkInSteps(&pool, frame, len(frame), walk)
			cut, cutErr := walkInSteps(&pool, frame, 1+int(step), walk)
			if !errors.Is(cutErr, wholeErr) || wholeErr == nil && (int(binary.BigEndian.Uint32(whole)) != len(whole)-4 || !bytes.Equal(whole, cut)) {
				t.Fatalf("whole: %x, %v\ncut: %x, %v", whole, wholeErr, cut, cutErr)
			}
		}
	})
}
