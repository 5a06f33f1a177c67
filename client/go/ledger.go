package toolcar

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	pb "example.com/toolcar/client/go/toolcarv1"
)

const (
	maxFrameCalls = 128
	// A larger call gets an rpc of its own. A frame is closed once it is past this size, so it
	// stays near 2 MiB at most, well under gRPC's usual receive limit of 4 MiB.
	maxFrameBytes = 1 << 20
	// The sidecar's typed answer needs this long to arrive before the caller's deadline.
	replyTime = 50 * time.Millisecond
)

type job struct {
	request  *pb.CallToolRequest // Nil for a job that only waits for the stream to be accepted.
	size     int
	deadline time.Time
	replies  chan reply // Gets exactly one.

	place *list.Element
	id    uint64
}

type reply struct {
	response *pb.CallToolResponse
	err      error
	unsent   bool // The job was never written, so it is safe to try on another stream.
}

// ledger knows which of a stream's jobs wait and which were sent. A job leaves it once, with its
// reply. Nothing moves from sent to waiting, so no call can be sent twice.
type ledger struct {
	bell     chan struct{} // Wakes the writer.
	hangUp   func()
	accepted atomic.Bool

	mu      sync.Mutex
	waiting list.List
	sent    map[uint64]*job
	cancels []uint64
	lastID  uint64
	woken   int  // Callers that have had an answer since the last frame was taken.
	retired bool // It takes no new jobs, and hangs up when it has none.
}

func (l *ledger) add(j *job) bool {
	l.mu.Lock()
	defer l.unlock()
	if !l.retired {
		j.place = l.waiting.PushBack(j)
	}
	return !l.retired
}

// demand returns how many jobs wait, and whether a caller that was just answered has yet to call
// again. A lone caller is so never kept waiting.
func (l *ledger) demand() (waiting int, moreLikely bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting.Len(), l.waiting.Len() < min(l.woken, maxFrameCalls)
}

// take returns the next frame, or nil if there is nothing to say.
func (l *ledger) take() *pb.StreamCallsRequest {
	l.mu.Lock()
	defer l.unlock()
	var calls []*pb.StreamCallsRequest_Call
	for size := 0; l.waiting.Len() > 0 && size < maxFrameBytes && len(calls) < maxFrameCalls; {
		j := l.dequeue(l.waiting.Front())
		if j.request == nil {
			j.replies <- reply{}
			continue
		}
		l.lastID++
		j.id, l.sent[l.lastID] = l.lastID, j
		j.passDeadline()
		calls = append(calls, &pb.StreamCallsRequest_Call{Id: j.id, Request: j.request})
		size += j.size
	}
	if calls == nil && l.cancels == nil {
		return nil
	}
	frame := &pb.StreamCallsRequest{Calls: calls, Cancel: l.cancels}
	l.cancels, l.woken = nil, 0
	return frame
}

// receive answers the frame's jobs. Results of cancelled jobs are dropped.
func (l *ledger) receive(frame *pb.StreamCallsResponse) {
	l.mu.Lock()
	defer l.unlock()
	if frame.Draining {
		l.turnAway(reply{unsent: true})
	}
	for _, result := range frame.Results {
		if j := l.sent[result.Id]; j != nil {
			delete(l.sent, result.Id)
			l.woken++
			j.replies <- reply{response: result.Response}
		}
	}
}

// cancel answers a job that has no reply yet, and tells the sidecar if it has the job.
func (l *ledger) cancel(j *job, cause error) {
	l.mu.Lock()
	defer l.unlock()
	if j.place != nil {
		l.dequeue(j.place).replies <- reply{err: gaveUp(cause, notStarted)}
	} else if l.sent[j.id] != nil {
		delete(l.sent, j.id)
		l.cancels = append(l.cancels, j.id)
		j.replies <- reply{err: gaveUp(cause, unknown)}
	}
}

// expire hands a job back if the stream has still not been accepted.
func (l *ledger) expire(j *job) {
	l.mu.Lock()
	defer l.unlock()
	if j.place != nil && !l.accepted.Load() {
		l.dequeue(j.place).replies <- reply{unsent: true}
	}
}

func (l *ledger) retire() {
	l.mu.Lock()
	defer l.unlock()
	l.retired = true
}

// end closes the books.
func (l *ledger) end(toSent, toWaiting reply) {
	l.mu.Lock()
	defer l.unlock()
	l.turnAway(toWaiting)
	for _, j := range l.sent {
		j.replies <- toSent
	}
	clear(l.sent)
}

func (l *ledger) turnAway(r reply) {
	l.retired = true
	for l.waiting.Len() > 0 {
		l.dequeue(l.waiting.Front()).replies <- r
	}
}

func (l *ledger) dequeue(place *list.Element) *job {
	j := l.waiting.Remove(place).(*job)
	j.place = nil
	return j
}

// unlock first acts on whatever has changed.
func (l *ledger) unlock() {
	if l.retired && l.waiting.Len() == 0 && len(l.sent) == 0 {
		l.hangUp()
	} else if l.waiting.Len() > 0 || l.cancels != nil {
		select {
		case l.bell <- struct{}{}:
		default:
		}
	}
	l.mu.Unlock()
}

// passDeadline does for a call on the stream what a gRPC deadline does for an rpc.
func (j *job) passDeadline() {
	if j.deadline.IsZero() {
		return
	}
	left := time.Until(j.deadline)
	left = max(left-min(replyTime, left/3), 1)
	if j.request.Timeout == nil || left < j.request.Timeout.AsDuration() {
		j.request.Timeout = duration(left)
	}
}
