package proxy

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/proxy/internal/session"
)

// handshake does all that comes before the client's first Kafka frame.
func (s *Server) handshake(accepted net.Conn, origin *session.Origin) (client socket.Conn, err error) {
	cfg := &s.cfg
	behindBalancer := contains(cfg.ProxyProtocolFrom, origin.Source)
	if behindBalancer || cfg.ClientTLS != nil {
		_ = accepted.SetDeadline(time.Now().Add(cfg.Limits.HandshakeTimeout))
		defer func() {
			if errors.Is(err, os.ErrDeadlineExceeded) {
				err = ending.Failf(ending.HandshakeTimeout, "no PROXY header or TLS handshake within %s", cfg.Limits.HandshakeTimeout)
			}
			_ = accepted.SetDeadline(time.Time{})
		}()
	}
	var unread []byte
	if behindBalancer {
		if unread, err = readProxyHeader(accepted, origin); err != nil {
			return nil, err
		}
	}
	if len(cfg.AllowFrom) > 0 && !contains(cfg.AllowFrom, origin.Source) {
		if behindBalancer && !origin.Forwarded {
			return nil, io.EOF // the balancer's own health check
		}
		return nil, ending.Failf(ending.Forbidden, "the address is not in allow-from")
	}
	client = socket.New(accepted, unread)
	if cfg.ClientTLS == nil {
		return client, nil
	}
	return s.serveTLS(client, accepted, origin)
}

func readProxyHeader(accepted net.Conn, origin *session.Origin) (unread []byte, err error) {
	reader := bufio.NewReader(accepted)
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	header, err := proxyproto.Read(reader)
	if err != nil {
		return nil, ending.Failf(ending.ProxyProtocol, "a peer in proxy-protocol-from must start with a PROXY header: %w", err)
	}
	if source, dialled, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		origin.Source, origin.Dialled, origin.Forwarded = addrPort(source).Addr(), addrPort(dialled), true
	}
	unread, err = reader.Peek(reader.Buffered())
	return slices.Clone(unread), err
}

func (s *Server) serveTLS(plain socket.Conn, accepted net.Conn, origin *session.Origin) (socket.Conn, error) {
	client := socket.NewTLS(plain, accepted, s.shared.Pool, tls.Server, s.cfg.ClientTLS)
	err := client.Handshake()
	if err == nil {
		origin.ServerName = client.ConnectionState().ServerName
		if named, ok := s.shared.Settings.Load().Names.Endpoint(origin.ServerName); ok && s.cfg.SNIRouting {
			origin.Endpoint = named
		}
		return client, nil
	}
	client.Release()
	switch {
	case errors.As(err, &tls.RecordHeaderError{}):
		err = ending.Failf(ending.TLS, "the client speaks plaintext, but the proxy is set to speak TLS to it")
	case !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET):
		err = ending.Failf(ending.TLS, "TLS handshake with the client: %w", err)
	}
	return nil, err
}

func contains(blocks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(blocks, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	full := tcp.AddrPort()
	return netip.AddrPortFrom(full.Addr().Unmap().WithZone(""), full.Port())
}
