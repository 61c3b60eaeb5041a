package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Protocol is a group's type, as ListGroups names it.
type Protocol string

// The protocols whose members are described. Other groups give only their commits.
const (
	Classic Protocol = "classic"
	KIP848  Protocol = "consumer"
)

// Group is one consumer group.
type Group struct {
	Name     string
	Protocol Protocol
	Assignor string
	// Members are the last that had assignments, in the order that the range assignor takes them.
	Members []Member
	// Active is set if it had members when it was last described.
	Active  bool
	Cursors map[*Partition]*Cursor

	denied bool
}

// Member is one consumer, as its coordinator knows it.
type Member struct {
	// Addr is invalid if the coordinator gives none.
	Addr           netip.Addr
	ClientID, Rack string
	// TellsRack is set if its subscription is new enough to have a rack, so that an empty one means none.
	TellsRack  bool
	Partitions []*Partition

	id, instanceID string
}

// rackVersion of the classic subscription came with KIP-881.
const rackVersion = 3

// readGroups learns which groups b coordinates, and their members.
func (w *watcher) readGroups(ctx context.Context, b *broker) {
	listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, b)
	if err == nil {
		err = kerr.ErrorForCode(listed.ErrorCode)
	}
	if err == nil {
		names := w.adopt(b, listed.Groups)
		err = errors.Join(w.describeClassic(ctx, b, names[Classic]), w.describeKIP848(ctx, b, names[KIP848]))
	}
	if b.groupsKnown = err == nil; err != nil {
		w.failed(ctx, fmt.Sprintf("broker %d's groups or their members may be missing", b.id), err)
	}
}

// adopt makes b the one to ask about these groups, and names them by protocol.
func (w *watcher) adopt(b *broker, listed []kmsg.ListGroupsResponseGroup) map[Protocol][]string {
	b.groups = nil
	names := map[Protocol][]string{}
	for _, l := range listed {
		switch l.ProtocolType {
		case "share":
			w.note(Gap{Failure: "share groups commit no offsets", Effect: "their reads, which cannot be steered, are left out"}, l.Group)
		// A consumer that picks its own partitions commits under a group with no type.
		case "consumer", "streams", "":
			w.update(l.Group, func(g *Group) {
				if g.Protocol = cmp.Or(Protocol(strings.ToLower(l.GroupType)), Classic); !g.denied {
					b.groups, names[g.Protocol] = append(b.groups, g), append(names[g.Protocol], g.Name)
				}
			})
		}
	}
	return names
}

// update locks, since two brokers may both claim a group that is moving.
func (w *watcher) update(name string, change func(*Group)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.window.Groups[name] == nil {
		w.window.Groups[name] = &Group{Name: name, Cursors: map[*Partition]*Cursor{}}
	}
	change(w.window.Groups[name])
}

func (w *watcher) describeClassic(ctx context.Context, b *broker, names []string) error {
	if len(names) == 0 {
		return nil
	}
	resp, err := (&kmsg.DescribeGroupsRequest{Groups: names}).RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, described := range resp.Groups {
		if !w.answered(kmsg.DescribeGroups, described.Group, described.ErrorCode) {
			continue
		}
		var members []Member
		for _, m := range described.Members {
			members = append(members, w.classicMember(m))
		}
		w.update(described.Group, func(g *Group) { g.setMembers(members, described.Protocol) })
	}
	return nil
}

// classicMember reads bytes that clients wrote, and that are empty during a rebalance.
func (w *watcher) classicMember(m kmsg.DescribeGroupsResponseGroupMember) Member {
	member := Member{Addr: parseHost(m.ClientHost), ClientID: m.ClientID, id: m.MemberID, instanceID: orEmpty(m.InstanceID)}
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(m.ProtocolMetadata) == nil {
		member.Rack, member.TellsRack = orEmpty(subscription.Rack), subscription.Version >= rackVersion
	}
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(m.MemberAssignment) == nil {
		for _, t := range assignment.Topics {
			w.assign(&member, t.Topic, [16]byte{}, t.Partitions)
		}
	}
	return member
}

func (w *watcher) describeKIP848(ctx context.Context, b *broker, names []string) error {
	if len(names) == 0 {
		return nil
	}
	resp, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: names}).RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, described := range resp.Groups {
		if !w.answered(kmsg.ConsumerGroupDescribe, described.Group, described.ErrorCode) {
			continue
		}
		var members []Member
		for _, m := range described.Members {
			member := Member{
				Addr: parseHost(m.ClientHost), ClientID: m.ClientID, Rack: orEmpty(m.RackID), TellsRack: true,
				id: m.MemberID, instanceID: orEmpty(m.InstanceID),
			}
			for _, t := range m.Assignment.TopicPartitions {
				w.assign(&member, t.Topic, t.TopicID, t.Partitions)
			}
			members = append(members, member)
		}
		w.update(described.Group, func(g *Group) { g.setMembers(members, described.AssignorName) })
	}
	return nil
}

func (w *watcher) assign(m *Member, topic string, id [16]byte, indexes []int32) {
	for _, index := range indexes {
		if p := w.partition(topic, id, index); p != nil {
			m.Partitions = append(m.Partitions, p)
		}
	}
}

// answered reports whether an answer about a group can be used, and notes why not.
func (w *watcher) answered(request kmsg.Key, group string, code int16) bool {
	switch code {
	case 0:
		return true
	case kerr.GroupAuthorizationFailed.Code:
		w.update(group, func(g *Group) { g.denied = true })
		w.note(Gap{MissingACL: "Describe on Group", Effect: "their reads are left out"}, group)
	case kerr.TopicAuthorizationFailed.Code:
		w.note(Gap{MissingACL: "Describe on every Topic of a group", Effect: "their members' zones are unknown"}, group)
	case kerr.GroupIDNotFound.Code, kerr.NotCoordinator.Code:
		// It has gone or moved since it was listed.
	default:
		w.note(refusal(request, code, "those groups have fewer samples, or none"), group)
	}
	return false
}

func (g *Group) setMembers(members []Member, assignor string) {
	g.Active = len(members) > 0
	if !slices.ContainsFunc(members, func(m Member) bool { return len(m.Partitions) > 0 }) {
		return
	}
	// Static members come first.
	order := func(m Member) string {
		if m.instanceID != "" {
			return "0" + m.instanceID
		}
		return "1" + m.id
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(order(a), order(b)) })
	g.Members, g.Assignor = members, assignor
}

// parseHost reads Java's "name/address", whose name is mostly empty, and other brokers' "address:port".
func parseHost(host string) netip.Addr {
	host = host[strings.LastIndexByte(host, '/')+1:]
	if addrPort, err := netip.ParseAddrPort(host); err == nil {
		return addrPort.Addr()
	}
	addr, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	return addr
}
