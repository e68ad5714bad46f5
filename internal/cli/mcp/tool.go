package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/plain"
)

// An object is a JSON object: a result, or a part of a config file.
type object = map[string]any

// objectOf returns what v is in JSON.
func objectOf(v any) object {
	o := object{}
	if data, err := json.Marshal(v); err == nil {
		_ = json.Unmarshal(data, &o)
	}
	return o
}

// A handler may return a result beside its error, to say what went wrong.
type handler[Args any] func(context.Context, *call, Args) (object, error)

// addTool offers a tool whose arguments are the fields of Args. Those without
// omitempty are required, and any that Args lacks is refused.
func addTool[Args any](s *mcp.Server, tool *mcp.Tool, defaults Args, handle handler[Args]) {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	usual := objectOf(defaults)
	for name, property := range schema.Properties {
		if n := len(property.Types); n > 0 { // null and another, which some clients cannot take
			property.Type, property.Types = property.Types[n-1], nil
		}
		if value, ok := usual[name]; ok && !slices.Contains(schema.Required, name) {
			property.Default, _ = json.Marshal(value)
		}
	}
	tool.InputSchema = schema
	mcp.AddTool(s, tool, func(ctx context.Context, req *mcp.CallToolRequest, args Args) (*mcp.CallToolResult, any, error) {
		c := &call{req: req, changed: changed(objectOf(args), usual)}
		stop := c.keepAlive(ctx)
		result, err := handle(ctx, c, args)
		stop()
		return c.reply(result, err), nil, nil
	})
}

// changed names the arguments that differ from their defaults. Agents often
// spell out a default, which asks for nothing.
func changed(args, usual object) []string {
	both := maps.Clone(args)
	maps.Copy(both, usual)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return reflect.DeepEqual(args[name], usual[name]) })
}

// A call is one use of a tool.
type call struct {
	req      *mcp.CallToolRequest
	changed  []string
	warnings []string

	mu     sync.Mutex
	steps  int
	latest string
}

// given lists those of the arguments that were changed. A name that ends in _
// stands for all that start with it.
func (c *call) given(names ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(c.changed), func(arg string) bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			return arg == name || strings.HasSuffix(name, "_") && strings.HasPrefix(arg, name)
		})
	}), ", ")
}

// unused warns of any of those arguments.
func (c *call) unused(why string, names ...string) {
	if given := c.given(names...); given != "" {
		c.warnings = append(c.warnings, fmt.Sprintf("%s had no effect: %s", given, why))
	}
}

// progress tells a client that asked for it how the call is going. An empty
// message repeats the last.
func (c *call) progress(ctx context.Context, message string) {
	token := c.req.Params.GetProgressToken()
	if token == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.steps++; message != "" {
		c.latest = plain.Truncate(plain.Line(message), 300)
	}
	_ = c.req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(c.steps), Message: c.latest})
}

// keepAlive sends progress through a long silence, such as a build, because
// many clients give up on a call after a minute without any.
func (c *call) keepAlive(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(15 * time.Second); ; {
			select {
			case <-tick:
				c.progress(ctx, "")
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// asArguments rewords a child's advice, since an agent cannot give it a flag.
var asArguments = strings.NewReplacer(
	"pass --no-perf", "set check_performance to false", "--baseline is", "baseline_index is", "give --docker-image", "give docker_image",
)

// reply gives one JSON object, both as text and as structured content.
func (c *call) reply(result object, err error) *mcp.CallToolResult {
	if result = objectOf(result); result == nil {
		result = object{}
	}
	if err != nil {
		result["error"] = plain.Block(asArguments.Replace(err.Error()))
	}
	warnings, _ := result["warnings"].([]any)
	for _, w := range slices.Backward(c.warnings) {
		if !slices.Contains(warnings, any(w)) {
			warnings = slices.Insert(warnings, 0, any(w))
			result["warnings"] = warnings
		}
	}
	text := fit(result)
	return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: text}
}
