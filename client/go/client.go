// Package toolcar calls a language model's tools through a toolcar sidecar.
//
// Make one [Client] and share it: concurrent calls travel together on one stream. It reconnects
// by itself, and never sends a call a second time. All policy stays in the sidecar.
package toolcar

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// Client is a connection to one sidecar. It is safe for concurrent use.
type Client struct {
	settings
	address  string
	conn     *grpc.ClientConn
	tools    pb.ToolServiceClient
	contexts pb.ContextServiceClient
	lifetime context.Context // Ended by Close, and with it every stream.
	end      context.CancelFunc

	mu      sync.Mutex
	current *stream
}

type settings struct {
	token          func(context.Context) (string, error)
	credentials    credentials.TransportCredentials
	connectTimeout time.Duration
}

// Option changes a setting of [New].
type Option func(*settings)

// WithToken sends a bearer token.
func WithToken(token string) Option {
	return WithTokenFunc(func(context.Context) (string, error) { return token, nil })
}

// WithTokenFunc asks for the bearer token before every request, so token should cache.
// A new token opens a new stream.
func WithTokenFunc(token func(context.Context) (string, error)) Option {
	return func(s *settings) { s.token = token }
}

// WithTLS encrypts the connection. A nil config trusts the system's authorities.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) { s.credentials = credentials.NewTLS(config) }
}

// WithConnectTimeout sets how long a request waits for the sidecar to come up. Default: 2 s.
func WithConnectTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.connectTimeout = timeout }
}

// New returns a client for the sidecar at HOST:PORT or unix:PATH. It connects on first use.
func New(address string, options ...Option) (*Client, error) {
	c := &Client{address: address}
	c.settings = settings{credentials: insecure.NewCredentials(), connectTimeout: 2 * time.Second}
	WithToken("")(&c.settings)
	for _, option := range options {
		option(&c.settings)
	}
	var err error
	if c.conn, err = newConn(address, c.credentials); err != nil {
		return nil, err
	}
	c.tools, c.contexts = pb.NewToolServiceClient(c.conn), pb.NewContextServiceClient(c.conn)
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close hangs up. Calls in flight, and later ones, come back as CANCELLED.
func (c *Client) Close() error {
	c.end()
	return c.conn.Close()
}

func newConn(address string, credentials credentials.TransportCredentials) (*grpc.ClientConn, error) {
	network, authority := "tcp", address
	if path, ok := strings.CutPrefix(address, "unix:"); ok && path != "" {
		network, authority, address = "unix", "localhost", path
	} else if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Contains(address, "/") {
		return nil, fmt.Errorf("toolcar: the address %q is neither HOST:PORT nor unix:PATH", address)
	}
	// Dialling here resolves the name anew each time, and ignores https_proxy, which is meant
	// for the internet. It also keeps out a retry policy from DNS, which could repeat a call.
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return grpc.NewClient("passthrough:///"+authority,
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(credentials),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		// A restarted sidecar is found within a moment. gRPC's own back-off grows to two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 100 * time.Millisecond, MaxDelay: 250 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2,
			},
			MinConnectTimeout: 20 * time.Second,
		}),
		// A dead peer is noticed within 25 s.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 10 * time.Second}),
	)
}
