package app

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A Reset says where to read from when there is no committed offset, or when the offset is out of range.
type Reset string

const (
	Earliest Reset = "earliest"
	Latest   Reset = "latest"
	// None hands the application an error instead, which may repeat until it seeks. It needs Library.ResetsNone.
	// franz-go still starts at the earliest offset.
	None Reset = "none"
)

// An Assignor shares a topic's partitions among the members of a group.
type Assignor string

const (
	Range             Assignor = "range"
	RoundRobin        Assignor = "roundrobin"
	Sticky            Assignor = "sticky"
	CooperativeSticky Assignor = "cooperative-sticky"
	// Uniform runs on the broker, as does Range under KIP-848.
	Uniform Assignor = "uniform"
)

// SCRAMMechanism is how an application with Options.User logs in, without TLS.
const SCRAMMechanism = "SCRAM-SHA-256"

// Options shape an application. A zero field leaves the library's default.
type Options struct {
	// Client.Group chooses between a subscription and, if empty, a manual assignment of every partition.
	// Client.Properties are in the library's own names, and only Java and Python take them. Client.Dial is unused.
	harness.Client
	Reset          Reset    // default Earliest
	Assignor       Assignor // one of Library.Assignors
	User, Password string
	// Paused pauses each partition as it is assigned, until the first Resume.
	Paused bool

	MaxPartitionFetchBytes int
	FetchWait              time.Duration
	CommitInterval         time.Duration
	// CommitEachRecord gives kafka-go its own default, a commit within each read. Otherwise its interval is 1 s.
	CommitEachRecord bool
	// Under KIP-848 the broker sets these two.
	SessionTimeout, HeartbeatInterval time.Duration
}

// settings are the same for every library, in the Java client's names where it has one.
func (o Options) settings(l Library) harness.Properties {
	settings := harness.Properties{
		"group.id":                  o.Group,
		"auto.offset.reset":         string(cmp.Or(o.Reset, Earliest)),
		"isolation.level":           o.IsolationLevel(),
		"max.partition.fetch.bytes": unlessZero(o.MaxPartitionFetchBytes),
		"fetch.max.wait.ms":         milliseconds(o.FetchWait),
		"auto.commit.interval.ms":   milliseconds(o.CommitInterval),
		"app.assignor":              string(o.Assignor),
		"app.protocol":              l.Protocol,
		"app.user":                  o.User,
		"app.password":              o.Password,
	}
	if o.Paused {
		settings["app.paused"] = "true"
	}
	if o.CommitEachRecord && l.Name == "kafka-go" {
		settings["app.commit.each.record"] = "true"
	}
	if l.KIP848 {
		settings["group.protocol"] = string(harness.KIP848)
	} else {
		settings["session.timeout.ms"] = milliseconds(o.SessionTimeout)
		settings["heartbeat.interval.ms"] = milliseconds(o.HeartbeatInterval)
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return o.CommonProperties(settings)
}

func milliseconds(d time.Duration) string { return unlessZero(int(d.Milliseconds())) }

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
