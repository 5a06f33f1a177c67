package toolcar

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// ToolError says why a tool call failed, and what to do about it.
type ToolError struct {
	*pb.ToolError

	cause  error
	gaveUp bool // The caller's context ended, so nobody is left to hand an outcome to the model.
}

func (e *ToolError) Error() string {
	var message strings.Builder
	fmt.Fprintf(&message, "%s: %s", e.Code, e.Message)
	for _, violation := range e.Violations {
		fmt.Fprintf(&message, " [%s]", strings.TrimSpace(violation.Field+" "+violation.Message))
	}
	if e.cause != nil {
		fmt.Fprintf(&message, " (%v)", e.cause)
	}
	return message.String()
}

// Unwrap returns the context's or the transport's error, if one of them ended the call.
func (e *ToolError) Unwrap() error { return e.cause }

// FromStatus returns the error in a typed rpc's status. There is none if only the transport failed.
func FromStatus(err error) (*ToolError, bool) {
	for _, detail := range status.Convert(err).Details() {
		if found, ok := detail.(*pb.ToolError); ok {
			return &ToolError{ToolError: found}, true
		}
	}
	return nil, false
}

// RefusedError says that the sidecar refused a request as a whole, such as for an unknown format
// or too long a batch. Nothing was run.
type RefusedError struct {
	Status  codes.Code
	Message string
}

func (e *RefusedError) Error() string { return fmt.Sprintf("%s: %s", e.Status, e.Message) }
