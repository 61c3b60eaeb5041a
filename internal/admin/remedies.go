package admin

import (
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Explanation puts a routing.Reason in an operator's words.
type Explanation struct {
	Reason string `json:"reason"`
	Title  string `json:"title"`
	Remedy string `json:"remedy"`
}

func explain(reason routing.Reason) Explanation {
	text := [routing.NumReasons]struct{ title, remedy string }{
		routing.Local: {"Stays in its zone", ""},
		routing.NoZone: {"Zone unknown",
			"Add the client's address to the rules. If it is a load balancer's, turn on the PROXY protocol or set --zone."},
		routing.NoBroker: {"No broker in the zone",
			"Check that the zone's name is a broker's rack (--zone-alias maps it), or move the client to a zone with brokers."},
		routing.NoReplica: {"No replica in the zone",
			"Give the topic a replica in every zone, or bring the local replica back in sync."},
		routing.IgnoresHints: {"Does not follow hints",
			"Set `via=route` for it in an --override. If it fetches with a version below 4, or its brokers are older than Kafka 2.4, upgrade them."},
		routing.SteeringOff: {"Steering is off",
			"Use `--mode steer`."},
		routing.OptedOut: {"Opted out",
			"Nothing, if that is meant. If not, drop `client.rack=noop`, or the override that sets `mode=observe` for the client or its topic."},
		routing.BehindRemoteProxy: {"Steering would not help",
			"The proxy is in another zone than the client. Run one in the client's zone before you steer."},
		routing.LeaderWrite: {"Writes go to the leader",
			"Keyed writes must cross. Those with no key can stay in the zone if the producer is Java or franz-go: each client's row says how."},
		routing.WrongZoneProxy: {"Proxy in another zone",
			"Run a proxy in the client's zone, and hand the client to it with `{zone}` in --advertise, or --advertise-zone."},
		routing.Moving: {"Being handed over",
			"Nothing: a leader serves a few responses before the client moves to a follower."},
		routing.LeaderOnly: {"Only one broker can answer",
			"Nothing: share groups, offsets and group requests belong to a leader or coordinator."},
		routing.Throttled: {"Held to a quota",
			"Quotas are per broker, so the consumer reads from its leaders. Raise consumer_byte_rate to its whole rate."},
		routing.Quiet: {"Too little to move",
			"Nothing: it reads less than --steer-above, and gets its records sooner from the leader. Lower that to move these bytes too."},
		routing.UniqueLogin: {"Login cannot be repeated",
			"SCRAM, GSSAPI and IAM logins are good for one connection. Run a sidecar that holds the login, or upgrade to a current Java, librdkafka, franz-go or Sarama client. If the login is PLAIN or OAUTHBEARER, a follower has refused it: see the log."},
		routing.SideLimit: {"No room for a side connection",
			"Raise --max-side-connections, or add proxies."},
		routing.OwnRequests: {"The proxy's own questions",
			"Nothing: it asks where partitions live and end, which takes a small share of what it saves."},
	}[reason]
	return Explanation{reason.String(), text.title, text.remedy}
}

// explainTo fits the remedy to what is known of one client.
func explainTo(c *proxy.ClientStatus) Explanation {
	e := explain(c.Reason)
	switch {
	case c.Reason == routing.IgnoresHints && c.Via == routing.ViaHint:
		e.Remedy = "Drop the override that sets `via=hint` for it, so that it is routed."
	case c.Reason == routing.OptedOut && !c.OptedOut:
		e.Remedy = "Nothing, if that is meant: an override keeps its topic on the leaders."
	case c.Reason != routing.LeaderWrite:
	case c.Way == stats.LocalLeaders:
		e.Remedy = "Nothing: it is shown local leaders, and what still crosses has keys or has no leader in the zone."
	case c.LocalRack != "":
		e.Remedy = "It has `local-rack`, so what crosses has keys, or its rack-aware partitioning is off."
	case c.Writes.Listed:
		e.Remedy = "Its topic is listed as keyless already. What crosses has keys, or was written before its next Metadata refresh."
	case c.Writes.Steerable:
		e.Remedy = "Keyed writes must cross. If its records have no key, give it `local-rack` in an --override, or for an older release list its topic in --keyless-topics."
	default:
		e.Remedy = "Nothing: only a current Java or franz-go producer can be kept in its zone, and only for records with no key."
	}
	return e
}
