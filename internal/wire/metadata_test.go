package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// throughKmsg decodes body, and requires that all of it is read.
func throughKmsg(t *testing.T, version int16, body []byte) *kmsg.MetadataResponse {
	t.Helper()
	resp := &kmsg.MetadataResponse{Version: version}
	if err := resp.ReadFrom(body); err != nil || !bytes.Equal(resp.AppendTo(nil), body) {
		t.Fatalf("kmsg does not read %x whole: %v", body, err)
	}
	return resp
}

func topicOf(t kmsg.MetadataResponseTopic) Topic {
	if t.Topic == nil {
		return Topic{ID: t.TopicID}
	}
	return Topic{Name: []byte(*t.Topic), ID: t.TopicID}
}

func TestMetadataResponseAgreesWithKmsg(t *testing.T) {
	moveBrokers := func(resp *kmsg.MetadataResponse) {
		for i := range resp.Brokers {
			resp.Brokers[i].Host, resp.Brokers[i].Port = "proxy", int32(i)
		}
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: 9, Host: "added"})
	}
	wanted := func(t Topic) bool { return len(t.Name)%2 == 0 }
	everyVersion(t, 0, MaxMetadataVersion, kmsg.NewPtrMetadataResponse, func(t *testing.T, rng *rand.Rand, random *kmsg.MetadataResponse) {
		// This drops the fields that the version lacks.
		resp := throughKmsg(t, random.Version, random.AppendTo(nil))
		frame := responseFrame(resp)
		var asked []string
		abridged := kmsg.MetadataResponse{
			Version: resp.Version, ThrottleMillis: resp.ThrottleMillis, Brokers: resp.Brokers, ClusterID: resp.ClusterID, ControllerID: resp.ControllerID,
		}
		wantHead, wantKept := abridged.AppendTo(nil), []byte(nil)
		for _, topic := range resp.Topics {
			if asked = append(asked, describe(topicOf(topic))); wanted(topicOf(topic)) {
				abridged.Topics = append(abridged.Topics, topic)
				wantKept = abridged.AppendTo(nil)
			}
		}
		moveBrokers(resp)

		everySplit(t, rng, frame, responseFrame(resp), func(s *Stream) {
			ResponseHeader(s)
			m := MetadataHead(s, resp.Version)
			if got := m.WithoutTopics(); !bytes.Equal(got, wantHead) {
				t.Fatalf("head %x\nwant %x", got, wantHead)
			}
			head := throughKmsg(t, resp.Version, m.WithoutTopics())
			moveBrokers(head)
			m.SetHead(head.AppendTo(nil))
			var seen []string
			kept := m.PassTopics(func(topic Topic) bool {
				seen = append(seen, describe(topic))
				return wanted(topic)
			})
			if requireSeen(t, seen, asked); !bytes.Equal(kept, wantKept) {
				t.Fatalf("kept %x\nwant %x", kept, wantKept)
			}
		})
	})
}

func TestMetadataOfAnySizeFitsOneBuffer(t *testing.T) {
	resp := &kmsg.MetadataResponse{Version: MaxMetadataVersion}
	for i := range 1000 {
		resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{
			Topic: new(fmt.Sprint("topic-", i)), Partitions: make([]kmsg.MetadataResponseTopicPartition, 100),
		})
	}
	frame := responseFrame(resp)
	l := &link{in: frame}
	s := NewStream(l, &Pool{}, &Budget{Each: largeBufferBytes})
	s.To(l, l)
	s.Frame()
	ResponseHeader(s)
	kept := MetadataHead(s, resp.Version).PassTopics(func(t Topic) bool { return string(t.Name) == "topic-999" })
	if len(frame) < 4*largeBufferBytes || l.out.Len() == len(frame) {
		t.Fatalf("of %d bytes, %d were written before the caller had its topics", len(frame), l.out.Len())
	}
	if s.Flush(); s.Err() != nil || !bytes.Equal(l.out.Bytes(), frame) {
		t.Fatalf("%d bytes became %d: %v", len(frame), l.out.Len(), s.Err())
	}
	if topics := throughKmsg(t, resp.Version, kept).Topics; len(topics) != 1 || *topics[0].Topic != "topic-999" {
		t.Fatalf("kept %d topics", len(topics))
	}
}
