// Package library holds all that is known of Kafka's client libraries, by the
// name and version that a connection gives in ApiVersions.
//
//	traits := library.Lookup("confluent-kafka-python", "2.16.1-rdkafka-2.16.0")
//	fmt.Println(traits.Has(library.FollowsHints))
//
// Nothing is guessed from the shape of requests, and nothing is carried over from
// another connection: many programs may share an address and a client.id.
package library

// Traits is a set of things known of a library. The zero value is a stranger.
type Traits uint32

// The traits.
const (
	// FollowsHints: its application cannot tell that it reads from a follower.
	FollowsHints Traits = 1 << iota
	// LooksUpBrokers: it asks for Metadata at a hint to a broker that it has not seen.
	LooksUpBrokers
	// SlowToRefetch: it drops the records that come with a hint, and asks the follower
	// for them only when its fetch there ends, which by default can take five seconds.
	SlowToRefetch

	// SoundRange and SoundSticky: as a group's leader, it assigns rightly by racks.
	SoundRange
	SoundSticky

	// RetriesLogin: it tries again if a connection closes during a login.
	RetriesLogin
	// Redials: its consumer goes on where it was after a connection closes.
	Redials
	// RedialsQuietly: if a connection closes with no request in flight, it dials again without asking for Metadata.
	RedialsQuietly
	// NeedsNotice: if its coordinator's connection just closes, it may rejoin
	// without a last commit, and repeat records.
	NeedsNotice
	// KeepsCoordinator: it dials its coordinator's old address for as long as the node id is the same.
	KeepsCoordinator
	// KeepsClosedCoordinator: it looks for its coordinator after an error or a refused dial, and not after a close.
	KeepsClosedCoordinator

	// AsksAnyBroker: once it has a list of brokers, it asks those for Metadata, and not only its bootstrap address.
	AsksAnyBroker
	// HoldsUnled: it sends a record nowhere while Metadata gives its partition no leader.
	HoldsUnled

	// WaitsForLeader and KeepsLastLeader: what its producer does with a keyed
	// record whose leader is hidden. Both keep keyless records off that partition.
	WaitsForLeader
	KeepsLastLeader
)

const (
	java       = "apache-kafka-java"
	librdkafka = "librdkafka"
	franzGo    = "kgo"
	sarama     = "sarama"
	// nameless asks for versions in a form that has no name, as kafka-go does.
	nameless = ""
)

// A release has the traits of every row that holds it. A range has FollowsHints
// only if its oldest and newest release pass the twin tests.
var table = []struct {
	name           string
	oldest, newest version
	traits         Traits
}{
	{java, version{2, 4, 0}, series(4, 4), FollowsHints},
	{java, earliest, latest, LooksUpBrokers | RetriesLogin | Redials | AsksAnyBroker | HoldsUnled},
	{java, version{3, 5, 0}, series(4, 4), SoundRange},
	// From 3.5.0 it throws, or hands a partition over without revoking it (KAFKA-15170).
	{java, version{3, 7, 1}, series(4, 4), SoundSticky},
	{java, version{2, 8, 0}, latest, WaitsForLeader},

	// Older ones ask a follower for offsets, and then stall, skip records or abort.
	{librdkafka, version{2, 6, 1}, series(2, 16), FollowsHints | SoundRange | SoundSticky},
	{librdkafka, earliest, latest, LooksUpBrokers | RetriesLogin | Redials | KeepsCoordinator | AsksAnyBroker | HoldsUnled},

	// Older ones name themselves on few connections, or are stranded by some hints.
	{franzGo, version{1, 21, 4}, series(1, 22), FollowsHints | SoundRange | SoundSticky},
	{franzGo, earliest, latest, SlowToRefetch | RetriesLogin | Redials | RedialsQuietly | KeepsClosedCoordinator | AsksAnyBroker},
	{franzGo, version{1, 22, 0}, latest, LooksUpBrokers | KeepsLastLeader},

	// Older ones give their application's version as their own.
	{sarama, version{1, 47, 0}, series(1, 63), FollowsHints},
	{sarama, earliest, latest, LooksUpBrokers | RetriesLogin | Redials | AsksAnyBroker | HoldsUnled},

	{"kafka-python", earliest, latest, RetriesLogin | Redials | AsksAnyBroker | HoldsUnled},
	{nameless, earliest, latest, RetriesLogin | NeedsNotice},
}

// wrappers give a name of their own, and librdkafka's version alone or after
// theirs. rust-rdkafka, node-rdkafka and rdkafka-ruby leave librdkafka's name.
var wrappers = map[string]string{
	"confluent-kafka-python":     librdkafka,
	"confluent-kafka-go":         librdkafka,
	"confluent-kafka-dotnet":     librdkafka,
	"confluent-kafka-javascript": librdkafka,
	"karafka":                    librdkafka,
}

// Lookup gives the traits of the software that an ApiVersions request names.
// Before v3 it names none, and both texts are empty.
func Lookup(name, versionText string) (traits Traits) {
	if wrapped, ok := wrappers[name]; ok {
		name = wrapped
	}
	release := parseVersion(versionText)
	for _, row := range table {
		if row.name == name && release.within(row.oldest, row.newest) {
			traits |= row.traits
		}
	}
	return traits
}

// Has reports whether t has any of these traits.
func (t Traits) Has(traits Traits) bool { return t&traits != 0 }

// AssignsByRack reports whether the library's assignor of this name is known to be sound with racks.
func (t Traits) AssignsByRack(assignor string) bool {
	switch assignor {
	case "range":
		return t.Has(SoundRange)
	case "sticky", "cooperative-sticky":
		return t.Has(SoundSticky)
	}
	return false
}
