package admin

import (
	"sync"
	"time"
)

// Reloads sums up the attempts to reload the settings.
type Reloads struct {
	Succeeded uint64    `json:"succeeded"`
	Failed    uint64    `json:"failed"`
	Last      time.Time `json:"last,omitzero"`
	// Error is what the last attempt applied and why the rest failed, if any did.
	Error string `json:"error,omitempty"`
	// NeedRestart names the settings that have changed, and cannot be reloaded.
	NeedRestart []string `json:"need_restart,omitempty"`
}

type reloadLog struct {
	mu      sync.Mutex
	reloads Reloads
}

func (l *reloadLog) record(err error, needRestart []string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reloads.Last, l.reloads.NeedRestart = now, needRestart
	if err != nil {
		l.reloads.Failed++
		l.reloads.Error = err.Error()
		return
	}
	l.reloads.Succeeded++
	l.reloads.Error = ""
}

func (l *reloadLog) read() Reloads {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reloads
}
