package session

import (
	"context"
	"sync"
	"time"
)

// loanLasts is ample for a login, and far below any library's limit on setting up a connection.
const loanLasts = 2 * time.Second

// loan lets one client's login list the brokers for all the connections that open together.
// Each of them could otherwise lose its own, and every loss doubles a client's backoff.
type loan struct {
	mu sync.Mutex
	// over is nil before the first.
	over   <-chan struct{}
	cancel context.CancelFunc
}

// awaitOrBegin waits for the end of the loan that is under way. With none, the caller's login is lent.
func (l *loan) awaitOrBegin(ctx context.Context) {
	l.mu.Lock()
	over, underWay := l.over, l.over != nil
	select {
	case <-over:
		underWay = false
	default:
	}
	if !underWay {
		ctx, l.cancel = context.WithTimeout(ctx, loanLasts)
		l.over = ctx.Done()
	}
	l.mu.Unlock()
	if underWay {
		<-over
	}
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
}
