package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Gap is something that the cluster would not tell.
type Gap struct {
	// MissingACL is what the login lacks, such as "Describe on Group". Any other cause is a Failure.
	MissingACL string `json:"missing_acl,omitempty"`
	Failure    string `json:"failure,omitempty"`
	// Names are the topics or groups concerned.
	Names []string `json:"names,omitempty"`
	// Effect is what that does to the figures.
	Effect string `json:"effect"`
}

type gapKey struct{ missingACL, failure, effect string }

// gaps holds each gap once, with the set of its names.
type gaps map[gapKey]map[string]bool

func (g gaps) list() []Gap {
	list := []Gap{}
	for key, names := range g {
		list = append(list, Gap{key.missingACL, key.failure, slices.Sorted(maps.Keys(names)), key.effect})
	}
	slices.SortFunc(list, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Failure, b.Failure), cmp.Compare(a.MissingACL, b.MissingACL), cmp.Compare(a.Effect, b.Effect))
	})
	return list
}

// note records a gap, for one topic or group if it is named.
func (w *watcher) note(gap Gap, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := gapKey{gap.MissingACL, gap.Failure, gap.Effect}
	if w.gaps[key] == nil {
		w.gaps[key] = map[string]bool{}
	}
	if name != "" {
		w.gaps[key][name] = true
	}
}

// failed records a request that got no answer, unless the user stopped it. Only the
// first for each effect is kept: their texts differ in ports, and would pile up.
func (w *watcher) failed(ctx context.Context, effect string, err error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for key := range w.gaps {
		if key.effect == effect {
			return
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within --timeout: %w", err)
	}
	w.gaps[gapKey{failure: err.Error(), effect: effect}] = map[string]bool{}
}

func refusal(request kmsg.Key, code int16, effect string) Gap {
	return Gap{Failure: request.Name() + " answered " + kerr.TypedErrorForCode(code).Message, Effect: effect}
}

// noteUnmeasured names what no later round made up for.
func (w *watcher) noteUnmeasured() {
	for name, topic := range w.window.Topics {
		for _, p := range topic.Partitions {
			if !topic.Deleted && p.Log.elapsed == 0 {
				w.note(Gap{Failure: "no leader gave two end offsets for some partitions", Effect: "those partitions are left out"}, name)
				break
			}
		}
	}
}
