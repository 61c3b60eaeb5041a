package wire

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWalkersKnowEveryVersionOfKmsg(t *testing.T) {
	for key, known := range map[kmsg.Key]int16{
		kmsg.Produce: MaxProduceVersion, kmsg.Fetch: MaxFetchVersion, kmsg.ShareFetch: MaxShareFetchVersion, kmsg.Metadata: MaxMetadataVersion,
	} {
		if newest := key.Request().MaxVersion(); newest != known {
			t.Errorf("%s: the walker knows v%d and kmsg v%d", key.Name(), known, newest)
		}
	}
}

func requireSeen(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("saw %v\nwant %v", got, want)
	}
}

func TestProduceRequestAgreesWithKmsg(t *testing.T) {
	everyVersion(t, 0, MaxProduceVersion, kmsg.NewPtrProduceRequest, func(t *testing.T, rng *rand.Rand, req *kmsg.ProduceRequest) {
		want := []string{fmt.Sprint(req.Key(), req.Version, 77, "app"), fmt.Sprint(req.Acks, req.TimeoutMillis)}
		frame := requestFrame(req, "app")
		everySplit(t, rng, frame, frame, func(s *Stream) {
			r, id := RequestHeader(s)
			seen := []string{fmt.Sprint(r.Key, r.Version, r.CorrelationID, string(id))}
			requireSeen(t, append(seen, fmt.Sprint(ProduceAcks(s, r.Version), ProduceTimeout(s).Milliseconds())), want)
			s.PassRest()
		})

		for _, id := range []string{"", "az=use1-az2&app"} {
			everySplit(t, rng, frame, requestFrame(req, id), func(s *Stream) {
				r, _ := RequestHeader(s)
				ProduceAcks(s, r.Version)
				passEdited(s, Edit{r.ClientID, AppendString(nil, id, false)})
			})
		}
	})
}

func TestProduceResponseAgreesWithKmsg(t *testing.T) {
	var cleanSeen bool
	everyVersion(t, 0, MaxProduceVersion, kmsg.NewPtrProduceResponse, func(t *testing.T, rng *rand.Rand, resp *kmsg.ProduceResponse) {
		want := !resp.IsFlexible() || len(resp.Brokers) == 0 && resp.UnknownTags.Len() == 0
		for _, topic := range resp.Topics {
			want = want && !slices.ContainsFunc(topic.Partitions, func(p kmsg.ProduceResponseTopicPartition) bool { return p.ErrorCode != 0 })
		}
		cleanSeen = cleanSeen || want
		frame := responseFrame(resp)
		everySplit(t, rng, frame, frame, func(s *Stream) {
			if id, clean := ResponseHeader(s), ProduceResponseClean(s, resp.Version); id != 77 || clean != want {
				t.Fatalf("correlation id %d, clean %t; want 77, %t", id, clean, want)
			}
			s.PassRest()
		})
	})
	if !cleanSeen {
		t.Error("no clean response was generated")
	}
}

func TestFetchRequestAgreesWithKmsg(t *testing.T) {
	everyVersion(t, MinFetchVersion, MaxFetchVersion, kmsg.NewPtrFetchRequest, func(t *testing.T, rng *rand.Rand, req *kmsg.FetchRequest) {
		// What this version has no field for is lost on the way.
		sent := kmsg.FetchRequest{Version: req.Version}
		if err := sent.ReadFrom(req.AppendTo(nil)); err != nil {
			t.Fatal(err)
		}
		req.ForgottenTopics, req.Rack = sent.ForgottenTopics, sent.Rack
		if req.Version < 7 {
			req.SessionEpoch = 0
		}
		replica := req.ReplicaID
		if req.Version >= 15 {
			replica = req.ReplicaState.ID
		}
		var want []string
		for _, topic := range req.Topics {
			want = append(want, named(req.Version, topic.Topic, topic.TopicID))
			for _, p := range topic.Partitions {
				want = append(want, fmt.Sprint("reads", p.Partition, p.FetchOffset))
			}
		}
		for _, topic := range req.ForgottenTopics {
			want = append(want, named(req.Version, topic.Topic, topic.TopicID))
			for _, index := range topic.Partitions {
				want = append(want, fmt.Sprint("forgets", index))
			}
		}
		want = append(want, fmt.Sprint(replica != -1, req.MaxWaitMillis, req.MinBytes, req.SessionEpoch, req.Rack))
		frame := requestFrame(req, "app")

		req.Rack = []string{"", "use1-az1", strings.Repeat("z", 200)}[rng.IntN(3)]
		req.MaxWaitMillis = 2000
		for _, topic := range req.Topics {
			for i := range topic.Partitions {
				if p := &topic.Partitions[i]; p.Partition%2 == 0 {
					p.CurrentLeaderEpoch = math.MaxInt32
				}
			}
		}
		req.SessionEpoch = req.SessionEpoch ^ 1<<30 | 1
		everySplit(t, rng, frame, append([]byte("first"), requestFrame(req, "longer id")...), func(s *Stream) {
			r, _ := RequestHeader(s)
			s.Prefetch()
			var seen []string
			fetch := FetchRequestHead(s, r.Version)
			FetchRequestRest(s, &fetch, func(topic Topic) { seen = append(seen, describe(topic)) },
				func(index int32, offset int64) bool {
					seen = append(seen, fmt.Sprint("reads", index, offset))
					return index%2 == 0
				},
				func(index int32) { seen = append(seen, fmt.Sprint("forgets", index)) })
			requireSeen(t, append(seen, fmt.Sprint(fetch.FromReplica, fetch.MaxWait.Milliseconds(), fetch.MinBytes, fetch.SessionEpoch, string(fetch.Rack))), want)
			s.Emit([]byte("first"))
			if r.Version >= 7 {
				SpoilSession(s, fetch)
			}
			SetMaxWait(s, fetch, 2*time.Second)
			var rack Edit
			if r.Version >= FetchHintsVersion {
				rack = Edit{fetch.RackAt, AppendString(nil, req.Rack, req.IsFlexible())}
			}
			passEdited(s, Edit{r.ClientID, AppendString(nil, "longer id", false)}, Edit{}, rack)
		})
	})
}

func TestSpoiledEpochIsPositiveAndWrong(t *testing.T) {
	for _, epoch := range []int32{1, 2, 1 << 30, 1<<31 - 1} {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.SessionEpoch = 11, epoch
		out := walkOnce(t, requestFrame(req, ""), func(s *Stream) {
			RequestHeader(s)
			SpoilSession(s, FetchRequestHead(s, 11))
			s.PassRest()
		})
		if err := req.ReadFrom(out[14:]); err != nil || req.SessionEpoch <= 0 || req.SessionEpoch == epoch || req.SessionEpoch == epoch+1 {
			t.Errorf("epoch %d became %d (%v)", epoch, req.SessionEpoch, err)
		}
	}
}

// requireBlanked checks that out is want with no endpoints, at the original length.
func requireBlanked(t *testing.T, in, out []byte, want kmsg.Response) {
	t.Helper()
	got := want.RequestKind().ResponseKind()
	got.SetVersion(want.GetVersion())
	head := len(responseFrame(want)) - len(want.AppendTo(nil))
	if err := got.ReadFrom(out[head:]); err != nil || len(out) != len(in) || !bytes.Equal(got.AppendTo(nil), out[head:]) {
		t.Fatalf("%d bytes became %d that kmsg does not read whole: %v", len(in), len(out), err)
	}
	for _, resp := range []kmsg.Response{got, want} {
		reflect.ValueOf(resp).Elem().FieldByName("UnknownTags").SetZero()
	}
	if !bytes.Equal(got.AppendTo(nil), want.AppendTo(nil)) || bytes.Contains(out, []byte("secret-host")) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
}

func headOf(p *kmsg.FetchResponseTopicPartition) FetchPartition {
	return FetchPartition{p.Partition, FetchAnswer{p.ErrorCode, p.PreferredReadReplica, p.HighWatermark, p.LastStableOffset}, p.LogStartOffset, len(p.RecordBatches)}
}

func TestFetchResponseAgreesWithKmsg(t *testing.T) {
	everyVersion(t, MinFetchVersion, MaxFetchVersion, kmsg.NewPtrFetchResponse, func(t *testing.T, rng *rand.Rand, resp *kmsg.FetchResponse) {
		if resp.Version < FetchEndpointsVersion {
			resp.Brokers = nil
		}
		for i := range resp.Brokers {
			resp.Brokers[i].Host = "secret-host"
		}
		frame := responseFrame(resp)
		var want []string
		for _, topic := range resp.Topics {
			want = append(want, named(resp.Version, topic.Topic, topic.TopicID))
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				if resp.Version < FetchHintsVersion {
					p.PreferredReadReplica = -1
				}
				if resp.Version < 5 {
					p.LogStartOffset = -1
				}
				want = append(want, fmt.Sprint(headOf(p)))
				p.ErrorCode, p.PreferredReadReplica = ^p.ErrorCode, ^p.PreferredReadReplica
				p.HighWatermark, p.LastStableOffset = ^p.HighWatermark, ^p.LastStableOffset
			}
		}
		walk := func(s *Stream) {
			var seen []string
			ResponseHeader(s)
			head := FetchResponseHead(s, resp.Version)
			FetchResponseRest(s, resp.Version,
				func(topic Topic) { seen = append(seen, describe(topic)) },
				func(p FetchPartition) FetchAnswer {
					seen = append(seen, fmt.Sprint(p))
					return FetchAnswer{^p.Error, ^p.Preferred, ^p.HighWatermark, ^p.LastStable}
				})
			requireSeen(t, append(seen, fmt.Sprint(head.ThrottleMillis)), append(want, fmt.Sprint(resp.ThrottleMillis)))
		}
		out := walkOnce(t, frame, walk)
		resp.Brokers = nil
		requireBlanked(t, frame, out, resp)
		everySplit(t, rng, frame, out, walk)
	})
}

func TestShareFetchResponseAgreesWithKmsg(t *testing.T) {
	everyVersion(t, 0, MaxShareFetchVersion, kmsg.NewPtrShareFetchResponse, func(t *testing.T, rng *rand.Rand, resp *kmsg.ShareFetchResponse) {
		for i := range resp.NodeEndpoints {
			resp.NodeEndpoints[i].Host = "secret-host"
		}
		frame := responseFrame(resp)
		walk := func(s *Stream) {
			ResponseHeader(s)
			ShareFetchResponse(s, resp.Version)
		}
		out := walkOnce(t, frame, walk)
		resp.NodeEndpoints = nil
		requireBlanked(t, frame, out, resp)
		everySplit(t, rng, frame, out, walk)
	})
}

func TestEndpointsAreBlankedAtEveryLength(t *testing.T) {
	// The ranges cross the sizes at which a varint grows.
	for _, from := range []int{0, 16300} {
		for n := from; n < from+200; n++ {
			resp := kmsg.NewPtrFetchResponse()
			resp.Version, resp.Brokers = MaxFetchVersion, []kmsg.FetchResponseBroker{{Host: "secret-host" + strings.Repeat("x", n)}}
			frame := responseFrame(resp)
			out := walkOnce(t, frame, func(s *Stream) {
				ResponseHeader(s)
				FetchResponseHead(s, resp.Version)
				FetchResponseRest(s, resp.Version, nil, nil)
			})
			resp.Brokers = nil
			requireBlanked(t, frame, out, resp)
		}
	}
}
