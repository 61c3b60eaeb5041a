package proxy

import (
	"slices"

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
func (s *Server) recognise(offered []kmsg.ApiVersionsResponseApiKey) {
	found := routing.Recognise(func(key int16) bool {
		return slices.ContainsFunc(offered, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
	})
	was := s.cluster.Load()
	if found == "" || found == was.backend || !s.cluster.CompareAndSwap(was, &clusterKind{backend: found}) {
		return
	}
	if s.cfg.Backend.Leaderless {
		s.log.Warn("the cluster is not leaderless, so clients are shown its real leaders: use backend " + found)
	}
}
