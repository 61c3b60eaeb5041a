package proxy_test

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

const realHost = "real-broker.test"

// addressFate is what the proxy does with a field that could hold an address.
type addressFate int

const (
	rewritten addressFate = iota + 1
	removed
	refused
	notABroker
)

var addressLike = regexp.MustCompile(`(?i)host|addr|url|uri$|endpoint|listener|server`)

// addressFields must name every such field in kmsg's responses.
var addressFields = map[string]addressFate{
	"MetadataResponseBroker.Host":                              rewritten,
	"ProduceResponseBroker.Host":                               rewritten,
	"FindCoordinatorResponse.Host":                             rewritten,
	"FindCoordinatorResponseCoordinator.Host":                  rewritten,
	"DescribeClusterResponseBroker.Host":                       rewritten,
	"ShareAcknowledgeResponseNodeEndpoint.Host":                rewritten,
	"FetchResponseBroker.Host":                                 removed,
	"ShareFetchResponseNodeEndpoint.Host":                      removed,
	"DescribeQuorumResponseNodeListener.Host":                  removed,
	"VoteResponseNodeEndpoint.Host":                            refused,
	"BeginQuorumEpochResponseNodeEndpoint.Host":                refused,
	"EndQuorumEpochResponseNodeEndpoint.Host":                  refused,
	"FetchSnapshotResponseNodeEndpoint.Host":                   refused,
	"UpdateRaftVoterResponseCurrentLeader.Host":                refused,
	"DescribeGroupsResponseGroupMember.ClientHost":             notABroker,
	"ConsumerGroupDescribeResponseGroupMember.ClientHost":      notABroker,
	"ShareGroupDescribeResponseGroupMember.ClientHost":         notABroker,
	"StreamsGroupDescribeResponseGroupMember.ClientHost":       notABroker,
	"StreamsGroupDescribeResponseGroupMemberUserEndpoint.Host": notABroker,
	"Endpoint.Host":                            notABroker,
	"DescribeACLsResponseResourceACL.Host":     notABroker,
	"DeleteACLsResponseResultMatchingACL.Host": notABroker,
}

// walkAddresses visits each address-like string in v. With grow, it first gives
// every list and pointer one element.
func walkAddresses(v reflect.Value, grow bool, visit func(name string, owner, field reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if grow && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		walkAddresses(v.Elem(), grow, visit)
	case reflect.Slice:
		if grow {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			walkAddresses(v.Index(i), grow, visit)
		}
	case reflect.Struct:
		for about, field := range v.Fields() {
			if !about.IsExported() {
				continue
			}
			walkAddresses(field, grow, visit)
			if text := reflect.Indirect(field); addressLike.MatchString(about.Name) && strings.HasSuffix(about.Type.String(), "string") {
				visit(v.Type().Name()+"."+about.Name, v, text)
			}
		}
	}
}

// withAddresses gives a response in which every address is node 0's real one.
func withAddresses(t testing.TB, key kmsg.Key, version int16) (resp kmsg.Response, fate addressFate) {
	resp = key.Response()
	walkAddresses(reflect.ValueOf(resp), true, func(name string, owner, field reflect.Value) {
		if fate = addressFields[name]; fate == 0 {
			t.Fatalf("%s may hold a broker's address: handle it, and list it in addressFields", name)
		}
		field.SetString(realHost)
		if port := owner.FieldByName("Port"); port.CanInt() {
			port.SetInt(1234)
		}
	})
	resp.SetVersion(version)
	return resp, fate
}

// eachAddressResponse visits every version of every response that has an address on the wire.
func eachAddressResponse(t *testing.T, visit func(t *testing.T, req kmsg.Request, sent kmsg.Response, fate addressFate)) {
	for _, api := range everyVersion().ApiKeys {
		for version := range api.MaxVersion + 1 {
			key := kmsg.Key(api.ApiKey)
			sent, fate := withAddresses(t, key, version)
			if !bytes.Contains(sent.AppendTo(nil), []byte(realHost)) {
				continue
			}
			req := requestAt(key, version)
			switch key {
			case kmsg.Produce:
				req.(*kmsg.ProduceRequest).Acks = 1
			case kmsg.Fetch:
				req = fetch(version)
			}
			t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(t *testing.T) { visit(t, req, sent, fate) })
		}
	}
}

func answering(key int16, resp kmsg.Response) func(*call) bool {
	return func(c *call) bool {
		if c.key.Int16() == key {
			c.reply(resp)
		}
		return c.key.Int16() == key
	}
}

func TestNoResponseShowsABrokersAddress(t *testing.T) {
	met := map[addressFate]int{}
	eachAddressResponse(t, func(t *testing.T, req kmsg.Request, sent kmsg.Response, fate addressFate) {
		met[fate]++
		brokers, f := setup(t, inZone("az1"))
		brokers.on(answering(req.Key(), sent))
		c := f.broker(0)
		if fate == refused {
			c.send(req)
			c.wantClosed()
			f.wantFailure(ending.Forbidden, "controllers")
			return
		}
		got := c.ask(req)
		if fate == notABroker {
			equal(t, "response", string(got.AppendTo(nil)), string(sent.AppendTo(nil)))
			return
		}
		var shown []string
		walkAddresses(reflect.ValueOf(got), false, func(_ string, owner, host reflect.Value) {
			if host.String() != "" {
				shown = append(shown, fmt.Sprint(host, ":", owner.FieldByName("Port")))
			}
		})
		if fate == removed {
			equalLists(t, "addresses", shown)
		} else {
			equalLists(t, "addresses", shown, "proxy.test:19000")
		}
		if bytes.Contains(got.AppendTo(nil), []byte(realHost)) {
			t.Error("the real host is still in the response's bytes")
		}
		equal(t, "all but the addresses", withoutAddresses(got), withoutAddresses(sent))
		c.ask(apiVersions())
	})
	equal(t, "fates met", len(met), int(notABroker))
}

// withoutAddresses encodes a response with all that the proxy may change cleared.
func withoutAddresses(resp kmsg.Response) string {
	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		resp.Brokers, resp.UnknownTags = nil, kmsg.Tags{}
	case *kmsg.ShareFetchResponse:
		resp.NodeEndpoints, resp.UnknownTags = nil, kmsg.Tags{}
	case *kmsg.DescribeQuorumResponse:
		resp.Nodes[0].Listeners = nil
	}
	walkAddresses(reflect.ValueOf(resp), false, func(_ string, owner, host reflect.Value) {
		host.SetZero()
		owner.FieldByName("Port").SetZero()
	})
	return fmt.Sprintf("%x", resp.AppendTo(nil))
}

func TestBypassShowsRealAddresses(t *testing.T) {
	eachAddressResponse(t, func(t *testing.T, req kmsg.Request, sent kmsg.Response, fate addressFate) {
		if fate != rewritten {
			return
		}
		brokers, f := setup(t, func(cfg *proxy.Config) { cfg.Settings.Policy.Mode = routing.Bypass })
		brokers.on(answering(req.Key(), sent))
		equal(t, "response", string(f.bootstrap().ask(req).AppendTo(nil)), string(sent.AppendTo(nil)))
	})
}

func TestAddressResponsesAreRefusedAtUnknownVersions(t *testing.T) {
	t.Parallel()
	for _, api := range everyVersion().ApiKeys {
		key := kmsg.Key(api.ApiKey)
		if _, fate := withAddresses(t, key, 0); fate == rewritten || fate == removed {
			brokers, f := setup(t)
			c := f.broker(0)
			c.send(requestAt(key, api.MaxVersion+1))
			c.wantClosed()
			f.wantFailure(ending.BadRequest, "newer than the proxy offered")
			equal(t, key.Name()+" requests forwarded", len(brokers.seen(key)), 0)
		}
	}
}

func TestEndpointsAfterSplicedRecordsAreRemoved(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	sent := fetched(17, noise(1, 3<<20))
	sent.Brokers = slices.Repeat([]kmsg.FetchResponseBroker{{Host: realHost}}, 40)
	brokers.on(answering(sent.Key(), sent))
	fromReplica := fetch(17)
	fromReplica.ReplicaState.ID = 5
	for _, req := range []*kmsg.FetchRequest{fetch(17), fromReplica} {
		got := f.broker(0).ask(req).(*kmsg.FetchResponse)
		equal(t, "endpoints", len(got.Brokers), 0)
		equal(t, "records intact", bytes.Equal(got.Topics[0].Partitions[0].RecordBatches, noise(1, 3<<20)), true)
	}
}

func TestMissingCoordinatorGetsNoAddress(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	brokers.on(answering(kmsg.FindCoordinator.Int16(), &kmsg.FindCoordinatorResponse{ErrorCode: 15, NodeID: -1, Port: -1}))
	got := f.bootstrap().ask(requestAt(kmsg.FindCoordinator, 3)).(*kmsg.FindCoordinatorResponse)
	equal(t, "coordinator", fmt.Sprint(got.NodeID, got.Host, ":", got.Port), "-1:-1")
}
