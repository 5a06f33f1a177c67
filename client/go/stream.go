package toolcar

// One StreamCalls rpc. A goroutine reads it and another writes it; ledger.go keeps its books.

import (
	"context"
	"runtime"
	"time"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// The pause between a stream that could not be opened and the next try.
const retryPause = 50 * time.Millisecond

type stream struct {
	ledger
	token string
}

func (c *Client) open(token string, first *job) *stream {
	ctx, hangUp := context.WithCancel(withMetadata(c.lifetime, token))
	s := &stream{token: token}
	s.bell, s.sent, s.hangUp = make(chan struct{}, 1), map[uint64]*job{}, hangUp
	s.add(first)
	go func() {
		heard, err := s.run(ctx, c.tools)
		if refused := refusal(err); refused != nil && !heard {
			s.end(reply{err: refused}, reply{err: refused})
			return
		}
		if !s.accepted.Load() && ctx.Err() == nil {
			time.Sleep(retryPause)
		}
		s.end(reply{err: c.lost(err)}, reply{err: err, unsent: true})
	}()
	return s
}

// run reads the stream to its end, and says whether the sidecar sent any frame.
func (s *stream) run(ctx context.Context, tools pb.ToolServiceClient) (heard bool, err error) {
	rpc, err := tools.StreamCalls(ctx)
	if err != nil {
		return false, err
	}
	// Headers come once the credentials have passed. Without them, Recv has the status.
	if headers, _ := rpc.Header(); headers != nil {
		s.accepted.Store(true)
		go s.write(ctx, rpc)
	}
	for {
		frame, err := rpc.Recv()
		if err != nil {
			return heard, err
		}
		heard = true
		s.receive(frame)
	}
}

func (s *stream) write(ctx context.Context, rpc pb.ToolService_StreamCallsClient) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.bell:
		}
		// The sidecar pays by the frame, so let callers that are about to call join this one.
		runtime.Gosched()
		for frame := s.take(); frame != nil; frame = s.take() {
			if rpc.Send(frame) != nil {
				return // The reader learns why.
			}
		}
	}
}

// wait returns the job's reply. It gives up when ctx ends, or at expires if the sidecar is away.
func (s *stream) wait(ctx context.Context, j *job, expires time.Time) reply {
	var expired <-chan time.Time
	if !s.accepted.Load() {
		expired = time.After(time.Until(expires))
	}
	for {
		select {
		case r := <-j.replies:
			return r
		case <-ctx.Done():
			s.cancel(j, ctx.Err())
			return <-j.replies
		case <-expired:
			s.expire(j)
		}
	}
}
