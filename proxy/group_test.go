package proxy_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var unsoundJava = software{"apache-kafka-java", "3.6.2"}

func subscription(version int16, rack *string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: version, Topics: []string{topicName}, UserData: []byte{1}, Generation: 4, Rack: rack}).AppendTo(nil)
}

// joins gives the subscription as the broker gets it.
func (c *client) joins(brokers *scripted, version int16, protocolType, assignor string, sent []byte) []byte {
	c.ask(&kmsg.JoinGroupRequest{Version: version, ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignor, Metadata: sent}}})
	return brokers.last(kmsg.JoinGroup).req.(*kmsg.JoinGroupRequest).Protocols[0].Metadata
}

func TestSubscriptionIsLeftAloneInDoubt(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	for name, test := range map[string]struct {
		software
		protocolType, assignor string
		sent                   []byte
	}{
		"the right rack":      {java, "consumer", "range", subscription(3, new("az2"))},
		"an opt-out":          {java, "consumer", "range", subscription(3, new("noop"))},
		"an older format":     {java, "consumer", "range", subscription(2, nil)},
		"a newer format":      {java, "consumer", "range", subscription(4, nil)},
		"trailing bytes":      {java, "consumer", "range", append(subscription(3, nil), 9)},
		"Connect":             {java, "connect", "range", subscription(3, nil)},
		"another assignor":    {java, "consumer", "stream", subscription(3, nil)},
		"an unsound assignor": {unsoundJava, "consumer", "cooperative-sticky", subscription(3, nil)},
		"another library":     {software{"other", "1.0.0"}, "consumer", "range", subscription(3, nil)},
	} {
		for _, version := range []int16{5, 9} {
			if got := f.broker(0).as(test.software).joins(brokers, version, test.protocolType, test.assignor, test.sent); !bytes.Equal(got, test.sent) {
				t.Errorf("%s, v%d: got %q", name, version, got)
			}
		}
	}
}

func TestOnlyASoundLeaderIsShownTheZones(t *testing.T) {
	t.Parallel()
	const assignor = "cooperative-sticky"
	for _, own := range []*string{nil, new("az1")} {
		for _, version := range []int16{5, 9} {
			brokers, f := setup(t, inZone("az2"))
			stored := f.consumer(0).joins(brokers, version, "consumer", assignor, subscription(3, own))
			var direct kmsg.ConsumerMemberMetadata
			must(t, direct.ReadFrom(stored))
			equal(t, "a leader with no proxy sees a broker's rack", slices.Contains(racks, *direct.Rack), false)

			brokers.on(answering(kmsg.JoinGroup.Int16(), &kmsg.JoinGroupResponse{
				Protocol: new(assignor), Members: []kmsg.JoinGroupResponseMember{{ProtocolMetadata: stored}},
			}))
			anotherReplica := brokers.front(inZone("az3"))
			for leader, want := range map[software]*string{java: new("az2"), unsoundJava: own} {
				resp := anotherReplica.broker(0).as(leader).ask(&kmsg.JoinGroupRequest{Version: version, ProtocolType: "consumer"})
				equal(t, "what "+leader[1]+" sees", string(resp.(*kmsg.JoinGroupResponse).Members[0].ProtocolMetadata), string(subscription(3, want)))
			}
		}
	}
}

func TestGroupHeartbeatGetsTheRackOnlyWhenJoining(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		zone  string
		epoch int32
		want  string
	}{{"az2", 0, "az2"}, {"az2", 5, "null"}, {"", 0, "null"}} {
		brokers, f := setup(t, inZone(test.zone))
		f.broker(0).ask(&kmsg.ConsumerGroupHeartbeatRequest{MemberEpoch: test.epoch})
		got := "null"
		if rack := brokers.last(kmsg.ConsumerGroupHeartbeat).req.(*kmsg.ConsumerGroupHeartbeatRequest).RackID; rack != nil {
			got = *rack
		}
		equal(t, "rack", got, test.want)
	}
}
