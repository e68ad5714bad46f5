package mcp

import (
	"context"
	"encoding/json"
	"errors"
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

// An object is any JSON object: a config file, a call's arguments, or a result
// once it is encoded.
type object = map[string]any

// objectOf returns the fields that the structs have in JSON, all in one object.
func objectOf(structs ...any) (object, error) {
	o := object{}
	for _, s := range structs {
		data, err := json.Marshal(s)
		if err == nil {
			err = json.Unmarshal(data, &o)
		}
		if err != nil {
			return o, fmt.Errorf("encoding the result: %w", err)
		}
	}
	return o, nil
}

// A handler runs a tool. With an error it may return what it found out so far.
type handler[Args any] func(context.Context, *call, Args) (result, error)

// addTool offers a tool whose arguments are the fields of Args. Those without
// omitempty are required, and any that Args lacks is refused.
func addTool[Args any](s *mcp.Server, tool *mcp.Tool, defaults Args, handle handler[Args]) {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	defaultValues, _ := objectOf(defaults) // arguments come from JSON, so they encode
	for name, property := range schema.Properties {
		if n := len(property.Types); n > 0 { // null and one other type; some clients refuse a list of types
			property.Type, property.Types = property.Types[n-1], nil
		}
		if value, ok := defaultValues[name]; ok && !slices.Contains(schema.Required, name) {
			property.Default, _ = json.Marshal(value)
		}
	}
	tool.InputSchema = schema
	mcp.AddTool(s, tool, func(ctx context.Context, req *mcp.CallToolRequest, args Args) (*mcp.CallToolResult, any, error) {
		values, _ := objectOf(args)
		c := &call{req: req, given: differing(values, defaultValues)}
		stop := c.keepAlive(ctx)
		res, err := handle(ctx, c, args)
		stop()
		return c.reply(res, err), nil, nil
	})
}

// differing names the arguments that differ from their defaults.
func differing(args, defaults object) []string {
	both := maps.Clone(args)
	maps.Copy(both, defaults)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return reflect.DeepEqual(args[name], defaults[name]) })
}

// A call is one use of a tool.
type call struct {
	req *mcp.CallToolRequest
	// given names the arguments that the client gave. One at its default does not
	// count, since clients often spell out every default.
	given    []string
	warnings []string

	mu           sync.Mutex
	progressSent int // how many notifications were sent
	lastProgress string
}

// givenAmong lists, with commas, which of the named arguments were given. A name
// that ends in _ stands for all that start with it.
func (c *call) givenAmong(names ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(c.given), func(arg string) bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			return arg == name || strings.HasSuffix(name, "_") && strings.HasPrefix(arg, name)
		})
	}), ", ")
}

// warn adds a warning to the end of the result's. One that is repeated is listed
// in its last place alone.
func (c *call) warn(text string) {
	c.warnings = append(slices.DeleteFunc(c.warnings, func(w string) bool { return w == text }), text)
}

// warnIgnored warns that any of the named arguments that were given had no effect.
func (c *call) warnIgnored(why string, names ...string) {
	if given := c.givenAmong(names...); given != "" {
		c.warn(fmt.Sprintf("%s had no effect: %s", given, why))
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
	if c.progressSent++; message != "" {
		c.lastProgress = plain.Truncate(plain.Line(message), 300)
	}
	_ = c.req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(c.progressSent), Message: c.lastProgress})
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

// flagsToArguments rewords a subcommand's advice, since a client gives arguments
// and not flags.
var flagsToArguments = strings.NewReplacer(
	"pass --no-perf", "set check_performance to false", "--baseline is", "baseline_index is", "give --docker-image", "give docker_image",
)

// problems is the part of a result that any call may have.
type problems struct {
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// reply returns a result as one JSON object, both as text and as structured content.
func (c *call) reply(res result, err error) *mcp.CallToolResult {
	fields, encodeErr := objectOf(res...)
	p := problems{Warnings: c.warnings}
	if err = errors.Join(err, encodeErr); err != nil {
		p.Error = plain.Block(flagsToArguments.Replace(err.Error()))
	}
	more, _ := objectOf(p) // text always encodes
	maps.Copy(fields, more)
	text := fit(fields)
	return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: text}
}
