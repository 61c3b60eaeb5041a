package upstream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// OwnClientID marks the requests that the proxy makes on its own connections.
const OwnClientID = "zoneproxy"

// Conn is one connection to one broker. It is not safe for concurrent use.
type Conn struct {
	Peer socket.Peer
	// Dialled is the address after Config.Mappings.
	Dialled string
	// RenewIn is the time after which the proxy must log in again, or zero for never.
	RenewIn time.Duration

	address       string
	clientID      string
	versions      []kmsg.ApiVersionsResponseApiKey
	correlationID int32
	// moved counts the bytes of its exchanges.
	moved int
}

// Address gives the broker's host:port, as the cluster does.
func (b *Conn) Address() string { return b.address }

// Close closes the connection.
func (b *Conn) Close() error {
	b.Peer.Dispose()
	return nil
}

// Request sends req at the newest version that both sides know, and waits for
// the response. After an error the connection is of no more use.
func (b *Conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	return b.request(ctx, req, b.clientID)
}

func (b *Conn) request(ctx context.Context, req kmsg.Request, clientID string) (kmsg.Response, error) {
	offer, err := b.offer(ctx, req.Key(), clientID)
	if err != nil {
		return nil, err
	}
	req.SetVersion(min(req.MaxVersion(), offer.MaxVersion))
	return b.exchange(ctx, req, clientID)
}

func (b *Conn) requireFetch(ctx context.Context, version int16) error {
	offer, err := b.offer(ctx, kmsg.Fetch.Int16(), b.clientID)
	if err == nil && (version < offer.MinVersion || version > offer.MaxVersion) {
		return fmt.Errorf("%s does not serve Fetch v%d: %w", b.address, version, kerr.UnsupportedVersion)
	}
	return err
}

// offer gives the versions of an API that the broker serves, which it asks for once.
func (b *Conn) offer(ctx context.Context, key int16, clientID string) (none kmsg.ApiVersionsResponseApiKey, err error) {
	if b.versions == nil {
		resp, err := b.exchange(ctx, &kmsg.ApiVersionsRequest{}, clientID)
		if err != nil {
			return none, err
		}
		if offer, ok := resp.(*kmsg.ApiVersionsResponse); ok {
			b.versions = offer.ApiKeys
		}
	}
	i := slices.IndexFunc(b.versions, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
	if i < 0 {
		return none, fmt.Errorf("%s at %s: %w", kmsg.NameForKey(key), b.address, kerr.UnsupportedVersion)
	}
	return b.versions[i], nil
}

func (b *Conn) exchange(ctx context.Context, req kmsg.Request, clientID string) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, func() { _ = b.Peer.Close() })()
	from := b.Peer.Stream
	b.correlationID++
	frame := codec.Request(req, b.correlationID, clientID)
	if err := b.Peer.WritePieces([][]byte{frame}); err != nil {
		return nil, b.failed(ctx, req, err)
	}
	if err := ending.ForeignProtocol(from.Frame(), "broker"); err != nil {
		return nil, b.failed(ctx, req, err)
	}
	correlationID := wire.ResponseHeader(from)
	if from.Rest(); from.Err() != nil {
		return nil, b.failed(ctx, req, from.Err())
	}
	if correlationID != b.correlationID {
		return nil, b.failed(ctx, req, ending.Failf(ending.BadResponse, "the broker answered out of order"))
	}
	b.moved += len(frame) + len(from.Held())
	resp, _, err := codec.DecodeResponse(slices.Clone(from.Drop()), req.Key(), req.GetVersion())
	if !from.Buffered() {
		from.Close()
	}
	return resp, err
}

func (b *Conn) failed(ctx context.Context, req kmsg.Request, err error) error {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err = ending.RefusedByTLS(err); !ending.IsFailure(err) {
		err = ending.Failure{Cause: ending.Unreachable, Err: err}
	}
	return fmt.Errorf("%s at %s: %w", kmsg.NameForKey(req.Key()), b.address, err)
}
