package toolcar

// One StreamCalls rpc. A goroutine reads it and another writes it; ledger.go keeps its books.

import (
	"context"
	"runtime"
	"time"

	pb "example.com/toolcar/client/go/toolcarv1"
)

const (
	// The pause between a stream that could not be opened and the next try.
	retryPause = 50 * time.Millisecond
	// A frame leaves when no call has joined it for gatherLull, or after gatherLimit.
	gatherLull  = 50 * time.Microsecond
	gatherLimit = 300 * time.Microsecond
)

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
		s.gather()
		// If more is left than a frame holds, the bell has been rung again.
		if frame := s.take(); frame != nil && rpc.Send(frame) != nil {
			return // The reader learns why.
		}
	}
}

// gather lets callers that are about to call join the next frame, since a frame costs the sidecar
// several times what a call does. It yields instead of sleeping, which would take a millisecond.
func (s *stream) gather() {
	began := time.Now()
	grew, most := began, 0
	for time.Since(grew) < gatherLull && time.Since(began) < gatherLimit {
		runtime.Gosched()
		waiting, moreLikely := s.demand()
		if !moreLikely {
			return
		}
		if waiting > most {
			grew, most = time.Now(), waiting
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
