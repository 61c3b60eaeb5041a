package proxy_test

import (
	"testing"
	"time"
)

func TestSparseFollowersShareOneConnectionsPolls(t *testing.T) {
	t.Parallel()
	const thirdNear, wait = 7, 20
	l := newLogged(t, scriptedOptions{ids: []int32{0, 1, 2, 3, 4, 5, 6, thirdNear}})
	l.change(func() {
		l.replicas = [][]int32{{leader, near}, {leader, alsoNear}, {leader, thirdNear}, {leader, near}}
	})
	f := l.front(inZone("az2")).warm()
	r := f.broker(leader).reading(12, 0, 1, 2)
	poll := func() []string {
		req := r.request()
		req.MaxWaitMillis = wait
		return r.sound(r.send(req)[0])
	}
	for range 2 {
		for index := range int32(3) {
			l.write(1, index)
			eventually(t, "the record comes", func() bool { return len(poll()) == 1 })
		}
		f.skip(2 * time.Second)
	}
	// No poll ends by itself here, so these answers are the proxy's.
	for range 3 {
		equal(t, "batches", len(poll()), 0)
	}
	for _, node := range []int32{near, alsoNear, thirdNear} {
		equal(t, "wait", lastFetchAt(l, node).MaxWaitMillis, 3*wait)
	}
	l.write(1, 1)
	eventually(t, "a lingering poll brings its record", func() bool { return len(poll()) == 1 })
	f.wantNoFailure()
}
