package toolcar

// The caller's side of a request: which way it goes, and how long it waits.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// send puts a call on the shared stream, unless it is so large that it would hold the others up.
func (c *Client) send(ctx context.Context, request *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	size := proto.Size(request)
	if size > maxFrameBytes {
		return unary(ctx, c, c.tools.CallTool, request)
	}
	token, err := c.bearer(ctx)
	if err != nil {
		return nil, err
	}
	return c.await(ctx, token, request, size)
}

// unary makes an rpc of its own, but only once the sidecar has accepted the stream: a request
// that is held back while the sidecar is away is known not to have run.
func unary[Request, Response any](
	ctx context.Context,
	c *Client,
	rpc func(context.Context, Request, ...grpc.CallOption) (*Response, error),
	request Request,
) (*Response, error) {
	token, err := c.bearer(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.await(ctx, token, nil, 0); err != nil {
		return nil, err
	}
	response, err := rpc(withMetadata(ctx, token), request)
	_, hasDeadline := ctx.Deadline()
	switch refused := refusal(err); {
	case err == nil:
		return response, nil
	case refused != nil:
		return nil, refused
	case ctx.Err() != nil:
		return nil, gaveUp(ctx.Err(), unknown)
	case hasDeadline && status.Code(err) == codes.DeadlineExceeded: // gRPC's timer can beat the context's.
		return nil, gaveUp(context.DeadlineExceeded, unknown)
	default:
		return nil, c.lost(err)
	}
}

// await returns the answer to a request, or with none, returns once the sidecar is there.
// It moves on to a new stream only while the request has never been written.
func (c *Client) await(ctx context.Context, token string, request *pb.CallToolRequest, size int) (*pb.CallToolResponse, error) {
	deadline, _ := ctx.Deadline()
	expires := time.Now().Add(c.connectTimeout)
	var cause error
	for {
		if ctx.Err() != nil {
			return nil, gaveUp(ctx.Err(), notStarted)
		}
		if c.lifetime.Err() != nil {
			return nil, closed(notStarted)
		}
		j := &job{request: request, size: size, deadline: deadline, replies: make(chan reply, 1)}
		r := c.enqueue(j, token).wait(ctx, j, expires)
		if !r.unsent {
			return r.response, r.err
		}
		if r.err != nil {
			cause = r.err
		}
		if c.lifetime.Err() == nil && !time.Now().Before(expires) {
			return nil, c.unreachable(cause)
		}
	}
}

func (c *Client) enqueue(j *job, token string) *stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		if c.current.token == token && c.current.add(j) {
			return c.current
		}
		c.current.retire()
	}
	c.current = c.open(token, j)
	return c.current
}

func (c *Client) bearer(ctx context.Context) (string, error) {
	token, err := c.token(ctx)
	if err != nil {
		return "", fmt.Errorf("toolcar: getting the token: %w", err)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("toolcar: the token must be printable ASCII; does it end with a newline?")
	}
	return token, nil
}

// withMetadata replaces the context's metadata, whose credentials were meant for another server.
func withMetadata(ctx context.Context, token string) context.Context {
	headers := metadata.MD{}
	if token != "" {
		headers.Set("authorization", "Bearer "+token)
	}
	if traceparent, tracestate := traceContext(ctx); traceparent != "" {
		headers.Set("traceparent", traceparent)
		headers.Set("tracestate", tracestate)
	}
	return metadata.NewOutgoingContext(ctx, headers)
}
