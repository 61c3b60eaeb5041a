package session

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
)

// api is how one API key is relayed. The zero value passes it unread, at any version.
type api struct {
	// newest is the newest version that a walker knows.
	newest int16
	is     quirk
	kind   stats.Kind
	shows  habit
	// check comes before a broker is dialled, and request after. Unless request names another, response follows.
	check, request func(*Session, *request) error
	response       responder
}

type quirk uint16

const (
	// decoded: kmsg reads it, so no newer version may pass.
	decoded quirk = 1 << iota
	// beforeLogin: a broker serves it to anyone.
	beforeLogin
	// step: it may be one of several in an exchange.
	step
	// standsIn: a stand-in may answer it. One that is not the coordinator says so.
	standsIn
	// slow: no silence of the broker's proves anything.
	slow
	// toCoordinator: losing it could cost a rebalance or a transaction.
	toCoordinator
	// spared: some libraries give up for good if a close leaves it unanswered.
	spared
	// polls: the broker holds it for as long as the client has asked.
	polls
	// forControllers: a Raft request, whose response carries addresses that have no endpoint.
	forControllers
	// namesGroup: its first field is a consumer group.
	namesGroup

	opening  = beforeLogin | step | standsIn
	ofMember = toCoordinator | standsIn
)

func apiTable() map[kmsg.Key]api {
	return map[kmsg.Key]api{
		kmsg.Produce:          {newest: wire.MaxProduceVersion, is: slow, kind: stats.Produce, check: checkProduce, request: relayProduce, response: produceResponse},
		kmsg.Fetch:            {newest: wire.MaxFetchVersion, is: standsIn | polls, kind: stats.Fetch, shows: consumes, check: checkFetch, request: relayFetch, response: plainFetchResponse},
		kmsg.ListOffsets:      {shows: consumes, request: relayOffsetLookup},
		kmsg.ShareFetch:       {newest: wire.MaxShareFetchVersion, is: polls, shows: consumes, response: shareFetchResponse},
		kmsg.ShareAcknowledge: {is: decoded, response: shareAcknowledgeResponse},

		kmsg.Metadata:                {newest: wire.MaxMetadataVersion, is: standsIn, request: relayMetadata, response: streamMetadata},
		kmsg.DescribeTopicPartitions: {is: decoded, request: relayDescribeTopicPartitions},
		kmsg.FindCoordinator:         {is: decoded | standsIn | spared, request: relayBrokerLookup, response: findCoordinatorResponse},
		kmsg.DescribeCluster:         {is: decoded, request: relayBrokerLookup, response: describeClusterResponse},
		kmsg.DescribeQuorum:          {is: decoded, response: describeQuorumResponse},

		kmsg.ApiVersions:      {is: opening, check: readGreeting, request: relayAPIVersions, response: apiVersionsResponse},
		kmsg.SASLHandshake:    {is: opening | decoded, request: relayHandshake, response: handshakeResponse},
		kmsg.SASLAuthenticate: {is: opening | decoded, request: relayToken},
		relay.RawToken:        {is: opening, request: relayToken},

		kmsg.JoinGroup:              {is: ofMember | namesGroup | step | slow | decoded, shows: consumes | coordinates, request: relayJoinGroup},
		kmsg.SyncGroup:              {is: ofMember | namesGroup | step | slow, shows: coordinates, request: relaySyncGroup},
		kmsg.Heartbeat:              {is: ofMember | namesGroup, shows: consumes | coordinates, request: relayClassicHeartbeat},
		kmsg.ConsumerGroupHeartbeat: {is: ofMember | namesGroup | decoded, shows: consumes | coordinates, request: relayConsumerHeartbeat},
		kmsg.ShareGroupHeartbeat:    {is: ofMember | namesGroup, shows: consumes | coordinates, request: relayShareHeartbeat},
		kmsg.OffsetCommit:           {is: ofMember | namesGroup, shows: coordinates, request: relayOffsetCommit},
		kmsg.OffsetFetch:            {is: standsIn, shows: consumes, request: relayOffsetLookup},
		kmsg.LeaveGroup:             {is: standsIn, shows: coordinates},

		kmsg.InitProducerID:     {is: standsIn, request: relayInitProducerID},
		kmsg.AddPartitionsToTxn: {is: ofMember, shows: coordinates, request: relayAddPartitionsToTxn},
		kmsg.AddOffsetsToTxn:    {is: standsIn, shows: coordinates},
		kmsg.TxnOffsetCommit:    {is: standsIn, shows: coordinates},
		kmsg.EndTxn:             {is: standsIn, shows: coordinates},

		kmsg.Vote:             {is: forControllers},
		kmsg.BeginQuorumEpoch: {is: forControllers},
		kmsg.EndQuorumEpoch:   {is: forControllers},
		kmsg.FetchSnapshot:    {is: forControllers},
		kmsg.UpdateRaftVoter:  {is: forControllers},
	}
}

// apis is apiTable by key+1, with the defaults filled in. The last entry serves every key that kmsg lacks.
var apis [kmsg.MaxKey + 3]api

// Some handlers consult the table, so a variable's initialiser could not fill it.
func init() {
	table := apiTable()
	for i := range apis {
		key := kmsg.Key(i - 1)
		a := table[key]
		if a.newest = cmp.Or(a.newest, math.MaxInt16); a.is&decoded != 0 {
			a.newest = key.Request().MaxVersion()
		}
		if a.request == nil {
			a.request = func(s *Session, r *request) error { return s.forward(r) }
		}
		if a.response == nil {
			a.response = passResponse
		}
		apis[i] = a
	}
}

func apiFor(key int16) *api { return &apis[min(int(uint16(key+1)), len(apis)-1)] }
