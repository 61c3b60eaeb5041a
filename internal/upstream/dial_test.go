package upstream

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

func TestAFleetSpreadsItsQuestionsOverTheBrokersOfItsZone(t *testing.T) {
	const sidecars, zones, ownRack = 2000, 3, "az1"
	for _, brokers := range []int32{30, 200} {
		listing := kmsg.MetadataResponse{Version: MetadataWithRacks}
		for id := range brokers {
			listing.Brokers = append(listing.Brokers, kmsg.MetadataResponseBroker{
				NodeID: id, Host: fmt.Sprint("broker-", id), Port: 9092, Rack: new(fmt.Sprint("az", id%zones)),
			})
		}
		const seed = "broker-0:9092"
		known := topology.New(false)
		Learn(known.View(""), seed, &listing, time.Now())

		asked := map[int32]int{}
		for range sidecars {
			d := NewDialer(Config{Seeds: []string{seed}, Now: time.Now}, nil, known)
			d.OwnRack = func() string { return ownRack }
			first, _ := known.Brokers().ByAddress(d.Candidates(topology.NoBrokerID, BrokersFirst)[0])
			if first.Rack != ownRack {
				t.Fatalf("of %d brokers, one in %q is asked", brokers, first.Rack)
			}
			asked[first.ID]++
		}
		// Chance does not triple a share.
		most := 3 * sidecars * zones / int(brokers)
		for id, count := range asked {
			if count > most {
				t.Errorf("of %d brokers, %d is asked by %d sidecars, want at most %d", brokers, id, count, most)
			}
		}
	}
}
