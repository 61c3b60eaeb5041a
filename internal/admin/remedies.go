package admin

import "github.com/zoneproxy/zoneproxy/routing"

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
			"Use `--mode steer`, and drop any override or `client.rack=noop` that opts the client out."},
		routing.LeaderWrite: {"Writes go to the leader",
			"Keyed writes must cross. For records with no key, give a rack-aware Java or franz-go producer `local-rack` in an --override; for an older one, list the topic in --keyless-topics."},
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
