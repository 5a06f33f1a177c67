package toolcar

// This file turns what callers have into request fields. Protobuf cannot carry invalid UTF-8,
// and one such string would break the stream under every call on it.

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"
)

// text spells out each invalid byte as a lone surrogate, for the sidecar to refuse.
func text(raw string) string {
	if utf8.ValidString(raw) {
		return raw
	}
	var valid strings.Builder
	for len(raw) > 0 {
		r, size := utf8.DecodeRuneInString(raw)
		if r == utf8.RuneError && size == 1 {
			// Without the space, a backslash just before would turn the escape into valid text.
			fmt.Fprintf(&valid, ` \udc%02x`, raw[0])
		} else {
			valid.WriteRune(r)
		}
		raw = raw[size:]
	}
	return valid.String()
}

func jsonText(value any) (string, error) {
	switch raw := value.(type) {
	case nil:
		return "{}", nil
	case string:
		return text(raw), nil
	case []byte:
		return text(string(raw)), nil
	case json.RawMessage:
		return text(string(raw)), nil
	}
	var written strings.Builder
	encoder := json.NewEncoder(&written)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("toolcar: %w", err)
	}
	return text(strings.TrimSuffix(written.String(), "\n")), nil
}

// check refuses what text must not mend: a changed key or user id would be another one.
func (o Options) check() error {
	for key, value := range o.Context {
		if err := checkUTF8("Context", key, value); err != nil {
			return err
		}
	}
	return checkUTF8("RunID or IdempotencyKey", o.RunID, o.IdempotencyKey)
}

func checkUTF8(name string, values ...string) error {
	for _, value := range values {
		if !utf8.ValidString(value) {
			return fmt.Errorf("toolcar: %s is not valid UTF-8", name)
		}
	}
	return nil
}

func duration(timeout time.Duration) *durationpb.Duration {
	if timeout == 0 {
		return nil
	}
	return durationpb.New(max(timeout, 1))
}

// traceContext returns the W3C headers of the OpenTelemetry span in ctx, if there is one.
func traceContext(ctx context.Context) (traceparent, tracestate string) {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return "", ""
	}
	traceparent = fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())
	return traceparent, span.TraceState().String()
}
