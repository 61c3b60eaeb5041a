package routing

import (
	"fmt"
	"slices"
	"strings"
)

// The API keys that backends want tagged.
const (
	keyProduce                 = 0
	keyFetch                   = 1
	keyMetadata                = 3
	keyFindCoordinator         = 10
	keyDescribeCluster         = 60
	keyDescribeTopicPartitions = 75
)

// The backends that Recognise can name.
const (
	AutoMQ  = "automq"
	Inkless = "inkless"
)

// Backend describes how one kind of cluster keeps traffic local. The zero
// value is classic Kafka.
type Backend struct {
	Name string
	// Dialect is how the brokers read a zone from client.id, if they do.
	Dialect Dialect
	// Tagged lists the API keys whose client.id must carry the zone.
	Tagged []int16
	// Reserved matches the client.ids that brokers know by sight, which must not change.
	Reserved Patterns
	// EmptyID is what brokers take an empty client.id for, which a tag would hide from them.
	EmptyID string
	// TrimsTag is set if brokers cut what frameworks append to a tag, as knownPrefix does.
	TrimsTag bool
	// NoFollowers is set if no topic has followers to read from.
	NoFollowers bool
	// LateReads is set if the leader that a zone is shown may serve a late copy of the log.
	LateReads bool
	// AnyBroker is set if any broker serves any request. Their racks may be made up.
	AnyBroker bool
	// Leaderless is set if the proxy, not the broker, must pick local leaders.
	Leaderless bool
}

var backends = []Backend{
	{Name: "kafka"},
	{
		Name:        AutoMQ,
		Dialect:     Dialect{Markers: []string{"automq_az="}, Separators: "&", Leading: true},
		Tagged:      []int16{keyMetadata, keyProduce, keyFetch},
		Reserved:    NewPatterns("__admin_client", "__automq_client_*"),
		EmptyID:     "github.com/segmentio/kafka-go",
		LateReads:   true,
		NoFollowers: true,
	},
	{
		Name:     Inkless,
		Dialect:  Dialect{Markers: []string{"diskless_az="}, Separators: ", "},
		TrimsTag: true,
		Tagged:   []int16{keyMetadata, keyDescribeTopicPartitions},
	},
	{
		Name:        "warpstream",
		Dialect:     Dialect{Markers: []string{"ws_az=", "warpstream_az="}, Separators: ","},
		Tagged:      []int16{keyMetadata, keyFindCoordinator},
		NoFollowers: true,
		AnyBroker:   true,
	},
	{
		Name:        "bufstream",
		Dialect:     Dialect{Markers: []string{"zone="}, Separators: ",;"},
		Tagged:      []int16{keyMetadata, keyFindCoordinator, keyDescribeCluster},
		NoFollowers: true,
		AnyBroker:   true,
	},
	{Name: "leaderless", Leaderless: true},
}

// BackendNames lists what ParseBackend accepts.
func BackendNames() []string {
	names := make([]string, len(backends))
	for i, b := range backends {
		names[i] = b.Name
	}
	return names
}

// ParseBackend finds a backend by name.
func ParseBackend(name string) (Backend, error) {
	if i := slices.Index(BackendNames(), name); i >= 0 {
		return backends[i], nil
	}
	return Backend{}, fmt.Errorf("%q is not a backend: use one of %s", name, strings.Join(BackendNames(), ", "))
}

// TemplateBackend describes a cluster that reads the zone from a client.id of
// the form "{id},az={zone}" or "az={zone},{id}", with any marker and separator.
func TemplateBackend(template string) (Backend, error) {
	dialect, err := parseTemplate(template)
	return Backend{
		Name:    "template",
		Dialect: dialect,
		Tagged:  []int16{keyMetadata, keyFindCoordinator, keyDescribeCluster, keyDescribeTopicPartitions},
	}, err
}

// Tags reports whether requests with this API key carry the zone.
func (b *Backend) Tags(key int16) bool { return slices.Contains(b.Tagged, key) }

// ShowsOtherLeaders reports whether Metadata may name a leader that is not the real one.
func (b *Backend) ShowsOtherLeaders() bool { return b.Leaderless || len(b.Tagged) > 0 }

// Recognise names the backend that serves these API keys, or gives "". Both number their own from 501.
func Recognise(serves func(key int16) bool) string {
	const inklessSwitch, autoMQTrimStreams, autoMQZoneRouter = 501, 512, 515
	switch {
	case serves(autoMQZoneRouter):
		return AutoMQ
	case serves(inklessSwitch) && !serves(autoMQTrimStreams):
		return Inkless
	}
	return ""
}
