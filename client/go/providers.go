package toolcar

import (
	"cmp"
	"context"
	"encoding/json"

	pb "example.com/toolcar/client/go/toolcarv1"
)

// ListOptions narrows [Client.ListTools]. The zero value lists all tools, by name.
type ListOptions struct {
	// Query keeps only the tools that fit this request, best first.
	Query string
	// Limit is the most tools to return. Default: all without a query, 5 with one.
	Limit uint32
}

// ToolList holds the tools that the caller may use.
type ToolList struct {
	Tools []*pb.ToolInfo
	// Definitions is ready to pass to the provider.
	Definitions json.RawMessage
}

// ListTools describes the tools in a provider's format, such as "openai" or "anthropic".
func (c *Client) ListTools(ctx context.Context, format string, options ListOptions) (*ToolList, error) {
	request := &pb.ListToolsRequest{Format: text(format), Query: text(options.Query), Limit: options.Limit}
	response, err := unary(ctx, c, c.tools.ListTools, request)
	if err != nil {
		return nil, err
	}
	return &ToolList{response.Tools, json.RawMessage(response.DefinitionsJson)}, nil
}

// Turn holds the answers to a model's response.
type Turn struct {
	// Messages go into the history after the model's own. There are none if it called no tool.
	Messages []json.RawMessage
	Outcomes []*Outcome
	// RunID is to be sent with the run's next turn.
	RunID string
	// CutOff says that the response was unusable, so that none of its calls was run.
	CutOff bool
}

// RunTurn runs the tool calls in a provider's response, which is its JSON text or a value that
// encoding/json writes as such.
func (c *Client) RunTurn(ctx context.Context, format string, response any, options Options) (*Turn, error) {
	responseJSON, err := jsonText(response)
	if err = cmp.Or(err, options.check()); err != nil {
		return nil, err
	}
	answer, err := unary(ctx, c, c.tools.RunTurn, &pb.RunTurnRequest{
		Format:         text(format),
		ResponseJson:   responseJSON,
		RunId:          options.RunID,
		Timeout:        duration(options.Timeout),
		Context:        options.Context,
		IdempotencyKey: options.IdempotencyKey,
	})
	if err != nil {
		return nil, err
	}
	turn := &Turn{Outcomes: outcomes(answer.Results), RunID: answer.RunId, CutOff: answer.CutOff}
	return turn, json.Unmarshal([]byte(answer.MessagesJson), &turn.Messages)
}

// TrimOptions is the budget of [Client.TrimContext]. The zero value only replaces stale results.
type TrimOptions struct {
	// MaxTokens is the budget for System and the messages together.
	MaxTokens uint32
	// KeepLastTurns is how many turns at the end are never dropped. Default: 2.
	KeepLastTurns uint32
	// System is the system prompt, for providers that keep it outside the messages.
	System string
	// KeepLastThinking keeps the last turn's signed thinking; see context.proto.
	KeepLastThinking bool
}

// Trimmed is a shortened conversation, with the sidecar's account of it.
type Trimmed struct {
	Messages []json.RawMessage
	*pb.TrimContextResponse
}

// TrimContext fits a conversation, as JSON text or a slice of messages, into a budget.
func (c *Client) TrimContext(ctx context.Context, format string, messages any, options TrimOptions) (*Trimmed, error) {
	messagesJSON, err := jsonText(messages)
	if err != nil {
		return nil, err
	}
	response, err := unary(ctx, c, c.contexts.TrimContext, &pb.TrimContextRequest{
		Format:           text(format),
		MessagesJson:     messagesJSON,
		MaxTokens:        options.MaxTokens,
		KeepLastTurns:    options.KeepLastTurns,
		System:           text(options.System),
		KeepLastThinking: options.KeepLastThinking,
	})
	if err != nil {
		return nil, err
	}
	trimmed := &Trimmed{TrimContextResponse: response}
	return trimmed, json.Unmarshal([]byte(response.MessagesJson), &trimmed.Messages)
}

// StoreDocument stores a long text. Put the response's Prompt into the prompt in its place.
func (c *Client) StoreDocument(ctx context.Context, document, title string) (*pb.StoreDocumentResponse, error) {
	if err := checkUTF8("the document", document, title); err != nil {
		return nil, err
	}
	return unary(ctx, c, c.contexts.StoreDocument, &pb.StoreDocumentRequest{Text: document, Title: title})
}
