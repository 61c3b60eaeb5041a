package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/load"
	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

// poll asks for one of the proxy's pages again and again, once it has had the row's clients.
func (b *runner) poll(ctx context.Context, client *load.Client, r row, url string, observe observer) (sample, error) {
	if err := client.Introduce(r.clients); err != nil {
		return sample{}, err
	}
	return observe(func() (result load.Result, err error) {
		start := time.Now()
		for ; err == nil && (result.Requests == 0 || time.Since(start) < b.duration); result.Requests++ {
			err = getPage(ctx, url, r.page.mustHave)
		}
		result.Elapsed = time.Since(start)
		return result, err
	})
}

func getPage(ctx context.Context, url, mustHave string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if !bytes.Contains(body, []byte(mustHave)) {
		err = errors.Join(err, fmt.Errorf("%s (%s) lacks %q", url, response.Status, mustHave))
	}
	return errors.Join(err, response.Body.Close())
}

// check counts one run of the command, from its start, as a request.
func check(ctx context.Context, t target.Target, setup target.Setup, topics int) (s sample, err error) {
	start := time.Now()
	var report []byte
	report, s.after, err = t.Check(ctx, setup)
	if want := fmt.Appendf(nil, "%d topics", topics); err == nil && !bytes.Contains(report, want) {
		err = fmt.Errorf("the report lacks %q:\n%s", want, report)
	}
	s.Result = load.Result{Requests: 1, Elapsed: time.Since(start)}
	return s, err
}
