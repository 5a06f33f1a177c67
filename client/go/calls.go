package toolcar

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// Call is one tool call. Only Name is required.
type Call struct {
	Name string
	// Arguments is the model's text, untouched (a string, []byte or json.RawMessage), or
	// any other value, which is written by encoding/json.
	Arguments any
	// CallID is echoed in the outcome.
	CallID string
	Options
}

// Options are the application's settings for a call, or for each call of a turn.
type Options struct {
	// RunID names one user request. Without it there is no retry budget and no loop detection.
	RunID string
	// Timeout shortens the tool's own, as the context's deadline does. Zero is as unset.
	Timeout time.Duration
	// IdempotencyKey makes a request safe to repeat: later ones get the first outcome.
	IdempotencyKey string
	// Context fills the fields that are marked from_context.
	Context map[string]string
}

// Outcome is how a call ended.
type Outcome struct {
	// Content is always the JSON text to hand the model: the result, or {"error": ...}.
	Content string
	// Error is nil exactly when the call succeeded.
	Error *ToolError
	// Repairs lists what the sidecar mended in the call.
	Repairs []*pb.Repair
	CallID  string

	whole string
}

// OK reports whether the call succeeded.
func (o *Outcome) OK() bool { return o.Error == nil }

// Decode reads the result into value, whole even if Content was shortened. It returns the
// [*ToolError] if the call failed.
//
// A 64-bit integer past 2^53 arrives as a string. A [json.Number] field takes both forms.
func (o *Outcome) Decode(value any) error {
	if o.Error != nil {
		return o.Error
	}
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(o.whole, o.Content)))
	decoder.UseNumber()
	return decoder.Decode(value)
}

// Call runs one call. A call that fails, even for want of a sidecar, is an outcome that can be
// handed to the model. An error means that ctx ended, or that the request could not be made.
func (c *Client) Call(ctx context.Context, call Call) (*Outcome, error) {
	request, err := call.request(ctx)
	if err != nil {
		return nil, err
	}
	response, err := c.send(ctx, request)
	if refusal, ok := errors.AsType[*RefusedError](err); ok && refusal.Status == codes.ResourceExhausted {
		err = tooLarge()
	}
	if err != nil {
		return unanswered(request, err)
	}
	return outcome(response), nil
}

// Batch runs calls side by side, and returns one outcome for each, in order. Errors are as for
// [Client.Call].
func (c *Client) Batch(ctx context.Context, calls ...Call) ([]*Outcome, error) {
	requests := make([]*pb.CallToolRequest, len(calls))
	for i, call := range calls {
		var err error
		if requests[i], err = call.request(ctx); err != nil {
			return nil, err
		}
	}
	response, failure := unary(ctx, c, c.tools.BatchCallTools, &pb.BatchCallToolsRequest{Calls: requests})
	if failure == nil {
		return outcomes(response.Results), nil
	}
	failed := make([]*Outcome, len(requests))
	for i, request := range requests {
		var err error
		if failed[i], err = unanswered(request, failure); err != nil {
			return nil, err
		}
	}
	return failed, nil
}

func (call Call) request(ctx context.Context) (*pb.CallToolRequest, error) {
	arguments, err := jsonText(call.Arguments)
	if err = cmp.Or(err, call.check()); err != nil {
		return nil, err
	}
	traceparent, tracestate := traceContext(ctx)
	return &pb.CallToolRequest{
		Name:           text(call.Name),
		ArgumentsJson:  arguments,
		CallId:         text(call.CallID),
		RunId:          call.RunID,
		Timeout:        duration(call.Timeout),
		IdempotencyKey: call.IdempotencyKey,
		Context:        maps.Clone(call.Context), // The writer may still read it after a cancellation.
		Traceparent:    traceparent,
		Tracestate:     tracestate,
	}, nil
}

// unanswered turns the client's own verdict into an outcome, and passes any other error on.
func unanswered(request *pb.CallToolRequest, err error) (*Outcome, error) {
	if verdict, ok := err.(*ToolError); ok && !verdict.gaveUp {
		return &Outcome{Content: content(verdict), Error: verdict, CallID: request.CallId}, nil
	}
	return nil, err
}

func outcome(response *pb.CallToolResponse) *Outcome {
	o := &Outcome{
		Content: response.GetContent(),
		Repairs: response.GetRepairs(),
		CallID:  response.GetCallId(),
		whole:   response.GetWholeJson(),
	}
	if response.GetError() != nil {
		o.Error = &ToolError{ToolError: response.Error}
	}
	return o
}

func outcomes(responses []*pb.CallToolResponse) []*Outcome {
	all := make([]*Outcome, len(responses))
	for i, response := range responses {
		all[i] = outcome(response)
	}
	return all
}
