package session

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/routing"
)

// JoinGroup carries each member's subscription to the group's leader, which runs the assignor, and some are
// unsound with racks. No replica knows who will lead, and the leader may not use a proxy at all. So a member's
// zone travels after its own rack and zoneMark, where it matches no broker's rack and an assignor ignores it.
// The leader's proxy makes it the rack if that library is sound. SyncGroup must follow on the same connection.

const (
	zoneMark = "@zoneproxy:"
	// Other protocol types, such as Connect's, have other formats.
	consumerProtocol = "consumer"
)

func relayJoinGroup(s *Session, r *request) error {
	s.holdDrain(nextStepWithin)
	req := kmsg.NewPtrJoinGroupRequest()
	if !s.decodeRequest(r, req) || req.ProtocolType != consumerProtocol {
		return s.forward(r)
	}
	changed := false
	for i := range req.Protocols {
		p := &req.Protocols[i]
		changed = editRack(&p.Metadata, func(own string) string {
			r.who = s.identifyAs(r.who.id, own)
			if zone := r.who.zoneForRack(own); zone != "" && s.library().AssignsByRack(p.Name) {
				return own + zoneMark + zone
			}
			return own
		}) || changed
	}
	if changed {
		r.body.With = req.AppendTo(nil)
	}
	r.response = consumerJoinResponse
	return s.forward(r)
}

func relaySyncGroup(s *Session, r *request) error {
	defer s.holdDrain(0)
	return s.forward(r)
}

// consumerJoinResponse gives a group's leader each member's zone, or else its own rack back.
func consumerJoinResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.JoinGroupResponse) {
		sound := resp.Protocol != nil && s.library().AssignsByRack(*resp.Protocol)
		for i := range resp.Members {
			editRack(&resp.Members[i].ProtocolMetadata, func(rack string) string {
				own, zone, marked := strings.Cut(rack, zoneMark)
				if marked && sound {
					return zone
				}
				return own
			})
		}
	})
}

// editRack changes the rack in an encoded subscription, and reports whether it did.
func editRack(encoded *[]byte, edit func(rack string) string) bool {
	at, was, found := findRack(*encoded)
	if !found {
		return false
	}
	rack := edit(codec.Text(was))
	if rack == codec.Text(was) {
		return false
	}
	// The group's leader parses these bytes, so nothing but the rack may change.
	head := slices.Clip((*encoded)[:at])
	if *encoded = kbin.AppendString(head, rack); rack == "" {
		*encoded = kbin.AppendNullableString(head, nil)
	}
	return true
}

// findRack gives the last field of a sound v3 subscription, and its place. Its topics are many, and are not decoded.
func findRack(subscription []byte) (at int, rack *string, found bool) {
	const versionWithRack = 3
	r := kbin.Reader{Src: subscription}
	if r.Int16() != versionWithRack {
		return 0, nil, false
	}
	for range r.ArrayLen() {
		r.Span(int(r.Int16())) // topic
	}
	r.NullableBytes() // user data
	for range r.ArrayLen() {
		r.Span(int(r.Int16()))
		r.Span(4 * int(r.ArrayLen())) // owned partitions
	}
	r.Int32() // generation
	at = len(subscription) - len(r.Src)
	rack = r.NullableString()
	return at, rack, r.Ok() && len(r.Src) == 0
}

// zoneForRack gives the zone to put in place of a member's own rack, or "".
func (w *identity) zoneForRack(own string) string {
	if w.Mode != routing.Steer || w.Zone == own || len(own) > maxTextBytes {
		return ""
	}
	return w.Zone
}
