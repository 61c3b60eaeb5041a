package estimate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// Code names a kind of assumption. Scripts may rely on it.
type Code string

// The codes. The first five hold for every estimate.
const (
	Libraries         Code = "libraries"
	ProducerZones     Code = "producer_zones"
	OnlyGroups        Code = "only_groups"
	Leaders           Code = "leaders"
	StoredBytes       Code = "stored_bytes"
	GuessedRecordSize Code = "guessed_record_size"
	UnknownZone       Code = "unknown_zone"
	NoMembers         Code = "no_members"
	NoCommits         Code = "no_commits"
	UnevenBacklog     Code = "uneven_backlog"
	OptedOut          Code = "opted_out"
	Reassigned        Code = "reassigned"
)

// Codes lists every Code.
func Codes() []Code {
	return []Code{Libraries, ProducerZones, OnlyGroups, Leaders, StoredBytes, GuessedRecordSize, UnknownZone, NoMembers, NoCommits, UnevenBacklog, OptedOut, Reassigned}
}

// Assumption stands in for something that a cluster does not show.
type Assumption struct {
	Code Code   `json:"code"`
	Text string `json:"text"`
	// Names are the topics or groups that it was made for, unless that is all.
	Names []string `json:"names,omitempty"`
}

// doubts holds the names that each assumption was needed for.
type doubts map[Code]map[string]bool

func (d doubts) add(code Code, name string) {
	if d[code] == nil {
		d[code] = map[string]bool{}
	}
	d[code][name] = true
}

func (e *estimator) assumptions() []Assumption {
	var list []Assumption
	ifNeeded := func(code Code, text string) {
		if names := e.doubts[code]; names != nil {
			list = append(list, Assumption{code, text, slices.Sorted(maps.Keys(names))})
		}
	}
	ifNeeded(GuessedRecordSize, fmt.Sprintf("A record is %.0f bytes (--record-bytes) where log sizes are unknown. That is a guess, and these topics' figures and ranges scale with it.", e.RecordBytes))
	ifNeeded(UnknownZone, "Members that no rule places are spread evenly over the brokers' zones, and the proxy will be able to place them. Give --cidr-blocks to be sure.")
	ifNeeded(NoMembers, "Consumers that commit but are not members, as Flink's do, are spread evenly over the brokers' zones.")
	ifNeeded(NoCommits, fmt.Sprintf("Groups that committed nothing keep up with the writes, unless they lag by more than %.0f minutes. A longer --duration would tell.", watch.RarestCommits.Minutes()))
	ifNeeded(UnevenBacklog, "Groups that lag in a compacted log, or among records of another size, read records between the log's average size and that of new ones.")
	ifNeeded(OptedOut, "Members that an override or client.rack=noop keeps from being steered save nothing.")
	ifNeeded(Reassigned, "Where a zone lacks a replica, the range assignor will hand out partitions by the members' zones, as Java's and librdkafka's do.")
	return append(list,
		Assumption{Code: Libraries, Text: "Every consumer has a proxy in its zone, and is steered. A group does not name its library or its login: " +
			"one that passes SCRAM through saves nothing unless it has a current Java, librdkafka, franz-go or Sarama. Reads below --steer-above are not taken off."},
		Assumption{Code: ProducerZones, Text: "Producers are spread evenly over the brokers' zones. No write counts as savable, though those with no key can be."},
		Assumption{Code: OnlyGroups, Text: "Every consumer has a group. One that has none is not seen, and adds to both the reads and the saving."},
		Assumption{Code: Leaders, Text: "Consumers keep their partitions, and read them from leaders unless they show a client.rack and the brokers have the rack-aware selector. One that a proxy already steers may count as savable."},
		Assumption{Code: StoredBytes, Text: "What crosses is the batches as they are stored, at this rate all month. Request headers and TLS add to that, most for small batches."},
	)
}
