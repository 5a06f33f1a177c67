package toolcar

// What a call is told when the sidecar did not answer it. Raw gRPC statuses end here.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "example.com/toolcar/client/go/toolcarv1"
)

const (
	notStarted = pb.Execution_EXECUTION_NOT_STARTED
	unknown    = pb.Execution_EXECUTION_UNKNOWN
)

// The sidecar's own wording, so that the model hears one voice.
const (
	fallbackReply = "Sorry, I can't do that right now. Please try again in a moment."
	mayHaveRun    = "It may have taken effect. Do not repeat it; tell the user that."
)

var advice = map[pb.NextAction]string{
	pb.NextAction_NEXT_ACTION_FIX_AND_RETRY: "Fix the call and try again.",
	pb.NextAction_NEXT_ACTION_USE_FALLBACK:  "Do not retry. Tell the user that this is not available now.",
	pb.NextAction_NEXT_ACTION_STOP:          "Do not retry. Answer with what you have.",
}

func (c *Client) unreachable(cause error) *ToolError {
	message := fmt.Sprintf("The sidecar at %s cannot be reached. The call was not sent.", c.address)
	return verdict(pb.ErrorCode_UPSTREAM_UNAVAILABLE, notStarted, message, cause)
}

// lost is for a call that was sent and not answered.
func (c *Client) lost(cause error) *ToolError {
	if c.lifetime.Err() != nil {
		return closed(unknown)
	}
	message := fmt.Sprintf("The connection to the sidecar at %s was lost. The call may have run.", c.address)
	return verdict(pb.ErrorCode_UPSTREAM_UNAVAILABLE, unknown, message, cause)
}

func closed(execution pb.Execution) *ToolError {
	return verdict(pb.ErrorCode_CANCELLED, execution, "The client was closed.", nil)
}

func tooLarge() *ToolError {
	return verdict(pb.ErrorCode_ARGUMENTS_TOO_LARGE, notStarted, "The arguments are too large.", nil)
}

// gaveUp is for a call whose context ended with cause.
func gaveUp(cause error, execution pb.Execution) *ToolError {
	code := pb.ErrorCode_CANCELLED
	if errors.Is(cause, context.DeadlineExceeded) {
		code = pb.ErrorCode_DEADLINE_EXCEEDED
	}
	e := verdict(code, execution, "The caller gave up on the call.", cause)
	e.gaveUp = true
	return e
}

// refusal translates a status that proves that the rpc ran nothing. It returns nil for any other.
func refusal(err error) error {
	s := status.Convert(err)
	switch s.Code() {
	case codes.Unauthenticated, codes.PermissionDenied:
		message := "The sidecar refused the credentials: " + strings.TrimPrefix(s.Message(), "PERMISSION_DENIED: ")
		return verdict(pb.ErrorCode_PERMISSION_DENIED, notStarted, message, nil)
	case codes.InvalidArgument, codes.Unimplemented:
		return &RefusedError{s.Code(), s.Message()}
	case codes.ResourceExhausted:
		// gRPC uses this status after a call has run too, so only two forms of it count: the
		// sidecar's receive limit, and the sidecar's own, which names a code.
		name, _, _ := strings.Cut(s.Message(), ":")
		if pb.ErrorCode_value[name] != 0 || strings.Contains(s.Message(), "Received message larger") {
			return &RefusedError{s.Code(), s.Message()}
		}
	}
	return nil
}

// content writes a verdict for the model, in the sidecar's form.
func content(e *ToolError) string {
	next := advice[e.NextAction]
	if e.Execution == unknown {
		next = mayHaveRun
	}
	body := map[string]string{"code": e.Code.String(), "message": e.Message, "next": next}
	written, _ := json.Marshal(map[string]any{"error": body}) // Strings cannot fail.
	return string(written)
}

func verdict(code pb.ErrorCode, execution pb.Execution, message string, cause error) *ToolError {
	e := &pb.ToolError{Code: code, Execution: execution, Message: message, FallbackReply: fallbackReply}
	switch code {
	case pb.ErrorCode_ARGUMENTS_TOO_LARGE:
		e.Fault, e.NextAction, e.FallbackReply = pb.Fault_FAULT_MODEL, pb.NextAction_NEXT_ACTION_FIX_AND_RETRY, ""
	case pb.ErrorCode_PERMISSION_DENIED, pb.ErrorCode_CANCELLED:
		e.Fault, e.NextAction = pb.Fault_FAULT_CALLER, pb.NextAction_NEXT_ACTION_STOP
	default:
		e.Fault, e.NextAction = pb.Fault_FAULT_SYSTEM, pb.NextAction_NEXT_ACTION_USE_FALLBACK
	}
	return &ToolError{ToolError: e, cause: cause}
}
