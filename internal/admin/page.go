package admin

import (
	"embed"
	"encoding/json"
	"net/http"
	"time"

	"go.uber.org/zap"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy lets no client's text run or fetch anything, should any reach the page as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) statusHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		http.ServeFileFS(w, r, pageFiles, "page/index.html")
	})
	mux.HandleFunc("GET "+assetsPath+"{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, pageFiles, "page"+assetsPath+r.PathValue("name"))
	})
	mux.HandleFunc("GET "+statusPath, s.serveStatus)
	return mux
}

func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request) {
	query, err := parseClientQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	unready := s.ready.await(s.source.Ready)
	status := s.statusAt(sample{time.Now(), s.source.Snapshot()})
	if status.Ready = unready == nil; !status.Ready {
		status.ReadyError = unready.Error()
	}
	status.Clients, status.ClientCount = query.page(s.source.Clients(rateWindow), status.Now, s.opts.PricePerGB)
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(status); err != nil {
		s.opts.Logger.Debug("status not sent", zap.Error(err))
	}
}
