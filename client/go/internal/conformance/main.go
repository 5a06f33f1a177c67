// The Go client's runner for the conformance suite. conformance/README.md has its protocol.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	toolcar "example.com/toolcar/client/go"
)

type order struct {
	ID, Target                                    int
	Op, Address, Token, CA, Method, Format, Query string
	Name, CallID, RunID, IdempotencyKey           string
	Text, Title, TraceID, SpanID                  string
	Arguments, Response, Messages                 any
	Context                                       map[string]string
	Integers                                      map[string]json.Number
	Calls                                         []order
	ConnectTimeoutMs, TimeoutMs, DeadlineMs       time.Duration
	Limit, MaxTokens, KeepLastTurns               uint32
}

var (
	client *toolcar.Client
	token  atomic.Value
)

func main() {
	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	orders.UseNumber()
	cancels := map[int]context.CancelFunc{}
	var writing sync.Mutex
	for o := (order{}); orders.Decode(&o) == nil; o = (order{}) {
		if o.Op == "cancel" {
			cancels[o.Target]()
			continue
		}
		var ctx context.Context
		ctx, cancels[o.ID] = context.WithCancel(o.traced())
		go func(o order) {
			answer, err := o.run(ctx)
			if err != nil {
				answer = raised(err)
			}
			writing.Lock()
			defer writing.Unlock()
			answers.Encode(object{"id": o.ID, "answer": answer})
		}(o)
	}
}

func (o order) run(ctx context.Context) (object, error) {
	if o.DeadlineMs != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.DeadlineMs*time.Millisecond)
		defer cancel()
	}
	switch o.Op {
	case "connect":
		return object{}, o.connect()
	case "token":
		token.Store(o.Token)
		return object{}, nil
	case "close":
		client.Close()
		return object{}, nil
	case "call":
		return describe(client.Call(ctx, o.call()))
	case "batch":
		var calls []toolcar.Call
		for _, each := range o.Calls {
			calls = append(calls, each.call())
		}
		return describe(client.Batch(ctx, calls...))
	case "list":
		return describe(client.ListTools(ctx, o.Format, toolcar.ListOptions{Query: o.Query, Limit: o.Limit}))
	case "turn":
		return describe(client.RunTurn(ctx, o.Format, o.Response, o.call().Options))
	case "trim":
		options := toolcar.TrimOptions{MaxTokens: o.MaxTokens, KeepLastTurns: o.KeepLastTurns}
		return describe(client.TrimContext(ctx, o.Format, o.Messages, options))
	case "store":
		return describe(client.StoreDocument(ctx, o.Text, o.Title))
	case "typed":
		conn, err := grpc.NewClient(o.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		found, _ := toolcar.FromStatus(conn.Invoke(ctx, o.Method, &emptypb.Empty{}, &emptypb.Empty{}))
		return object{"error": toolError(found)}, nil
	}
	return nil, errors.New("unknown op " + o.Op)
}

func (o order) connect() (err error) {
	token.Store(o.Token)
	options := []toolcar.Option{
		toolcar.WithConnectTimeout(o.ConnectTimeoutMs * time.Millisecond),
		toolcar.WithTokenFunc(func(context.Context) (string, error) { return token.Load().(string), nil }),
	}
	if o.CA != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(o.CA))
		options = append(options, toolcar.WithTLS(&tls.Config{RootCAs: roots}))
	}
	client, err = toolcar.New(o.Address, options...)
	return err
}

func (o order) call() toolcar.Call {
	for name, digits := range o.Integers {
		o.Arguments.(object)[name], _ = digits.Int64()
	}
	if raw, ok := o.Arguments.(string); ok {
		// encoding/json has read a lone surrogate as U+FFFD. Go's broken text is a stray byte.
		o.Arguments = strings.ReplaceAll(raw, "\uFFFD", "\xff")
	}
	return toolcar.Call{Name: o.Name, Arguments: o.Arguments, CallID: o.CallID, Options: toolcar.Options{
		RunID: o.RunID, Timeout: o.TimeoutMs * time.Millisecond, IdempotencyKey: o.IdempotencyKey, Context: o.Context,
	}}
}

func (o order) traced() context.Context {
	traceID, _ := trace.TraceIDFromHex(o.TraceID)
	spanID, _ := trace.SpanIDFromHex(o.SpanID)
	span := trace.SpanContextConfig{TraceID: traceID, SpanID: spanID, TraceFlags: trace.FlagsSampled}
	return trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(span))
}
