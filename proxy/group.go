package proxy

import (
	"bytes"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// A classic group's leader runs the assignor, and some are unsound with racks. No replica
// knows who will lead, and the leader may not use a proxy at all. So a member's zone
// travels after its own rack and zoneMark, where it matches no broker's rack and an
// assignor ignores it. The leader's proxy makes it the rack if that library is sound.
const zoneMark = "@zoneproxy:"

// Other protocol types, such as Connect's, have other formats.
const consumerProtocol = "consumer"

func (c *conn) relayJoinGroup(r *request) {
	c.note(r.who, consumes)
	req, f := kmsg.NewPtrJoinGroupRequest(), relayed
	if c.decodeRequest(r, req) && req.ProtocolType == consumerProtocol {
		changed := false
		for i := range req.Protocols {
			p := &req.Protocols[i]
			changed = editRack(&p.Metadata, func(own string) string {
				if zone := c.zoneForRack(r, own); zone != "" && c.library().AssignsByRack(p.Name) {
					return own + zoneMark + zone
				}
				return own
			}) || changed
		}
		if f = forConsumers; changed {
			r.body.With = req.AppendTo(nil)
		}
	}
	c.forward(r, f)
}

// relayJoinResponse gives a group's leader each member's zone, or else its own rack back.
func (c *conn) relayJoinResponse(p *pending) error {
	return rewrite(c, p, func(resp *kmsg.JoinGroupResponse) {
		sound := resp.Protocol != nil && c.library().AssignsByRack(*resp.Protocol)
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
	const versionWithRack = 3
	var sub kmsg.ConsumerMemberMetadata
	// The group's leader parses these bytes, so nothing but the rack may change.
	if sub.ReadFrom(*encoded) != nil || sub.Version != versionWithRack || !bytes.Equal(sub.AppendTo(nil), *encoded) {
		return false
	}
	was := orEmpty(sub.Rack)
	rack := edit(was)
	if rack == was {
		return false
	}
	if sub.Rack = &rack; rack == "" {
		sub.Rack = nil
	}
	*encoded = sub.AppendTo(nil)
	return true
}

// fillHeartbeatRack gives the broker's own assignor the rack when a member joins. Later, null means unchanged.
func (c *conn) fillHeartbeatRack(r *request, req *kmsg.ConsumerGroupHeartbeatRequest) {
	if req.MemberEpoch != 0 && req.RackID == nil {
		return
	}
	if zone := c.zoneForRack(r, orEmpty(req.RackID)); zone != "" {
		req.RackID = &zone
		r.body.With = req.AppendTo(nil)
	}
}

// zoneForRack identifies the client by its own rack, and gives the zone to put in its place, or "".
func (c *conn) zoneForRack(r *request, own string) string {
	if own != r.who.rack {
		r.who = c.identify(r.who.id, own)
	}
	if r.who.Mode != routing.Steer || r.who.Zone == own || len(own) > maxTextBytes {
		return ""
	}
	return r.who.Zone
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
