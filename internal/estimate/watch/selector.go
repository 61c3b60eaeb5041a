package watch

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Selector says whether the brokers send a consumer with client.rack to a follower.
type Selector string

// The selectors.
const (
	// SelectorUnknown: the brokers would not tell, or have a class of their own.
	SelectorUnknown Selector = "unknown"
	SelectorOff     Selector = "off"
	SelectorByRack  Selector = "rack_aware"
)

// RackAwareSelector is the class of SelectorByRack.
const RackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"

const selectorConfig = "replica.selector.class"

// readSelector takes one broker's setting for that of all.
func (w *watcher) readSelector(ctx context.Context) {
	const effect = "the brokers are taken to have no replica selector"
	w.window.Selector = SelectorUnknown
	var answer kmsg.DescribeConfigsResponseResource
	err := w.askAny(ctx, func(ctx context.Context, b *broker) error {
		resp, err := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(b.id)), ConfigNames: []string{selectorConfig},
		}}}).RequestWith(ctx, b)
		if err != nil {
			return err
		}
		if len(resp.Resources) == 0 {
			return errors.New("the answer to DescribeConfigs is empty")
		}
		answer = resp.Resources[0]
		return nil
	})
	switch {
	case err != nil:
		w.failed(ctx, effect, err)
	case answer.ErrorCode == kerr.ClusterAuthorizationFailed.Code:
		w.note(Gap{MissingACL: "DescribeConfigs on Cluster", Effect: effect}, "")
	case answer.ErrorCode != 0:
		w.note(refusal(kmsg.DescribeConfigs, answer.ErrorCode, effect), "")
	default:
		w.window.Selector = selectorIn(answer.Configs)
	}
}

func selectorIn(configs []kmsg.DescribeConfigsResponseResourceConfig) Selector {
	for _, config := range configs {
		switch class := orEmpty(config.Value); {
		case config.Name != selectorConfig || class == "":
		case class == RackAwareSelector:
			return SelectorByRack
		default:
			return SelectorUnknown
		}
	}
	return SelectorOff
}
