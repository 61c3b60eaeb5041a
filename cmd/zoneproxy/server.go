package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/config"
	"github.com/zoneproxy/zoneproxy/proxy"
)

func newServerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server [flags]",
		Short: "Run the proxy in front of one Kafka cluster",
		Long: `Run the proxy in front of one Kafka cluster.

A change to the config, rules or TLS files, or SIGHUP, reloads them. SIGTERM turns the proxy
unready, waits --shutdown-delay, and closes each connection between requests. Ctrl-C skips the wait.`,
		Example: `  # A sidecar: the application bootstraps from 127.0.0.1:9092
  zoneproxy server --upstream broker-1:9092 --zone use1-az1

  # A gateway in each zone, which first only measures what it would save
  zoneproxy server --upstream broker-1:9092,broker-2:9092 --listen 0.0.0.0:9092 \
    --cidr-blocks 'use1-az1@10.0.0.0/19<>use1-az2@10.0.32.0/19<>use1-az4@10.0.64.0/19' \
    --advertise 'kafka-{zone}.example.com' --mode observe

  # A sidecar that logs in to MSK with the pod's role
  zoneproxy server --config zoneproxy.yaml --tls-enable --sasl-enable --sasl-method AWS_MSK_IAM`,
	}
	flags := config.ServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Until it is caught, a hangup ends the process.
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)

		cfg, err := flags.Load(cmd.Context())
		if err != nil {
			return err
		}
		stops := make(chan os.Signal, 2)
		signal.Notify(stops, syscall.SIGTERM, os.Interrupt)
		defer signal.Stop(stops)

		p := process{cfg: cfg, log: cfg.NewLogger(cmd.ErrOrStderr()), hangups: hangups, stops: stops}
		return p.run(cmd.Context())
	}
	return cmd
}

// process is a proxy with its HTTP side, reloads and signals.
type process struct {
	cfg            *config.Config
	log            *zap.Logger
	hangups, stops <-chan os.Signal
}

func (p process) run(ctx context.Context) error {
	cfg := p.cfg
	config.LogWarnings(p.log, cfg.Warnings)
	cfg.Proxy.Logger, cfg.Admin.Logger, cfg.Admin.Version = p.log, p.log, buildVersion()

	webListener, err := listenIfSet("http-listen-address", cfg.HTTPAddress)
	if err != nil {
		return err
	}
	debugListener, err := listenIfSet("debug-listen-address", cfg.DebugAddress)
	if err != nil {
		return err
	}
	server, err := proxy.New(cfg.Proxy)
	if err != nil {
		return err
	}
	web, err := admin.New(server, cfg.Admin)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	started := []zap.Field{zap.String("version", buildVersion()), zap.Stringer("listen", server.Addr())}
	if webListener != nil {
		started = append(started, zap.Stringer("http", webListener.Addr()))
		tasks.Go(func() error { return web.Serve(ctx, webListener) })
	}
	if debugListener != nil {
		started = append(started, zap.Stringer("debug", debugListener.Addr()))
		tasks.Go(func() error { return serveProfiles(ctx, debugListener) })
	}
	if cfg.AWSIdentity != "" {
		started = append(started, zap.String("aws_identity", cfg.AWSIdentity))
	}
	tasks.Go(func() error {
		defer stop()
		return server.Serve(ctx)
	})
	tasks.Go(func() error {
		config.Reloader{Config: cfg, Apply: server.Reload, Record: web.RecordReload, Logger: p.log}.Run(ctx, p.hangups)
		return nil
	})
	started = append(started, zap.Strings("upstream", cfg.Proxy.Seeds()), zap.String("backend", cfg.Proxy.Backend.Name))
	p.log.Info("started", append(started, config.SettingsFields(cfg.Proxy.Settings)...)...)
	tasks.Go(func() error {
		web.Warn(ctx)
		return nil
	})

	p.drainWhenStopped(ctx, server)
	stop()
	return tasks.Wait()
}

func listenIfSet(setting, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another --%s", err, setting)
	}
	return listener, nil
}

// drainWhenStopped waits for a signal to stop. Each further one cuts a stage short.
func (p process) drainWhenStopped(ctx context.Context, server *proxy.Server) {
	var delay time.Duration
	select {
	case <-ctx.Done():
		return
	case received := <-p.stops:
		// Load balancers need time to notice, and a sidecar's application to flush. A person at a terminal does not.
		if received == syscall.SIGTERM {
			delay = p.cfg.ShutdownDelay
		}
	}
	server.Unready()
	p.log.Info("stopping", zap.Duration("delay", delay))
	select {
	case <-ctx.Done():
		return
	case <-p.stops:
	case <-time.After(delay):
	}

	ctx, cancel := context.WithTimeout(ctx, p.cfg.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-p.stops:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := server.Drain(ctx); err != nil {
		p.log.Warn("stopped with requests in flight", zap.Error(err))
		return
	}
	p.log.Info("stopped")
}
