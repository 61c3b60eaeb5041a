package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// clusterKind is what the brokers have shown of themselves, whatever the settings say. It never changes.
type clusterKind struct {
	// backend is from routing.Recognise.
	backend string
	rules   brokerRules
}

// recognise takes in the APIs that a broker offers.
func (sh *Shared) recognise(offers []kmsg.ApiVersionsResponseApiKey) {
	if fetch, served := findOffer(offers, kmsg.Fetch.Int16()); served {
		sh.fetchVersion.Store(int32(fetch.MaxVersion))
	}
	found := routing.Recognise(func(key int16) bool {
		_, served := findOffer(offers, key)
		return served
	})
	was := sh.cluster.Load()
	if found == "" || found == was.backend || !sh.cluster.CompareAndSwap(was, &clusterKind{backend: found}) {
		return
	}
	if sh.Backend.Leaderless {
		sh.Log.Warn("the cluster is not leaderless, so clients are shown its real leaders: use backend " + found)
	}
}
