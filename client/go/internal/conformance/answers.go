package main

import (
	"context"
	"errors"

	toolcar "example.com/toolcar/client/go"
	pb "example.com/toolcar/client/go/toolcarv1"
)

type object = map[string]any

// describe writes what a method returned in the suite's form.
func describe(result any, err error) (object, error) {
	if err != nil {
		return nil, err
	}
	switch r := result.(type) {
	case *toolcar.Outcome:
		return outcome(r), nil
	case []*toolcar.Outcome:
		return object{"outcomes": each(r, outcome)}, nil
	case *toolcar.ToolList:
		return object{"tools": each(r.Tools, (*pb.ToolInfo).GetName), "definitions": r.Definitions}, nil
	case *toolcar.Turn:
		outcomes := each(r.Outcomes, outcome)
		return object{"messages": r.Messages, "outcomes": outcomes, "runId": r.RunID, "cutOff": r.CutOff}, nil
	case *toolcar.Trimmed:
		return object{"messages": r.Messages, "fits": r.Fits, "droppedTurns": r.DroppedTurns}, nil
	case *pb.StoreDocumentResponse:
		return object{"handle": r.Handle, "prompt": r.Prompt}, nil
	}
	return nil, errors.New("unknown result")
}

func raised(err error) object {
	if errors.Is(err, context.Canceled) {
		return object{"cancelled": true}
	}
	if failure, ok := errors.AsType[*toolcar.ToolError](err); ok {
		return object{"raised": toolError(failure)}
	}
	if refusal, ok := errors.AsType[*toolcar.RefusedError](err); ok {
		return object{"refused": refusal.Status}
	}
	return object{"misuse": err.Error()}
}

func outcome(o *toolcar.Outcome) object {
	answer := object{
		"ok": o.OK(), "content": o.Content, "callId": o.CallID,
		"error": toolError(o.Error), "repairs": each(o.Repairs, (*pb.Repair).GetKind),
	}
	var value any
	if o.Decode(&value) == nil {
		answer["value"] = value
	}
	return answer
}

func toolError(e *toolcar.ToolError) object {
	if e == nil {
		return nil
	}
	violation := func(v *pb.Violation) object { return object{"field": v.Field, "rule": v.Rule} }
	return object{
		"code": e.Code.String(), "fault": e.Fault.String(), "nextAction": e.NextAction.String(),
		"execution": e.Execution.String(), "message": e.Message, "reason": e.Reason,
		"violations": each(e.Violations, violation), "suggestions": e.Suggestions,
		"retriesLeft": e.RetriesLeft, "retryAfterMs": e.RetryAfter.AsDuration().Milliseconds(),
		"fallbackReply": e.FallbackReply, "fallbackJson": e.FallbackJson, "errorId": e.ErrorId,
	}
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
