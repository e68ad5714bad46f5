package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// maxLine is the most bytes in one message.
const maxLine = mcp.DefaultMaxLineLength

// newTransport returns a transport that answers a malformed line with an error,
// and goes on. The SDK's own would end the session, and its runs with it.
func newTransport(in io.Reader, out io.Writer) mcp.Transport {
	replies := &lockedWriter{w: out}
	messages, toSDK := io.Pipe()
	go func() { toSDK.CloseWithError(sift(bufio.NewReader(in), toSDK, replies)) }()
	return &mcp.IOTransport{Reader: messages, Writer: replies, MaxLineLength: -1}
}

// sift copies each line that is a message to messages, and refuses the others.
func sift(in *bufio.Reader, messages, replies io.Writer) error {
	for {
		line, readErr := readLine(in)
		var err error
		if refusal := refusalOf(line); refusal != nil {
			err = refuse(replies, line, refusal)
		} else if line = bytes.TrimSpace(line); len(line) > 0 {
			_, err = messages.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns the next line, cut short once it is past maxLine.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = in.ReadLine(); len(line) <= maxLine {
			line = append(line, part...)
		}
	}
	return line, err
}

// refusalOf returns nil for a message, and for a blank line.
func refusalOf(line []byte) *jsonrpc.Error {
	text := bytes.TrimSpace(line)
	switch {
	case len(line) > maxLine:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the line is over the limit of %d MiB", maxLine>>20)}
	case len(text) == 0:
		return nil
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not JSON: " + err.Error()}
	}
	if text[0] == '[' {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "batches are not taken: send each message on a line of its own"}
	}
	if _, err := jsonrpc.DecodeMessage(text); err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the line is not a JSON-RPC 2.0 message: " + err.Error()}
	}
	return nil
}

// refuse answers a line, under its id if it has one that can be trusted.
func refuse(w io.Writer, line []byte, refusal *jsonrpc.Error) error {
	reply := struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *jsonrpc.Error  `json:"error"`
	}{Version: "2.0", Error: refusal}
	id := gjson.GetBytes(line, "id")
	if refusal.Code != jsonrpc.CodeParseError && (id.Type == gjson.Number || id.Type == gjson.String) && json.Valid([]byte(id.Raw)) {
		reply.ID = json.RawMessage(id.Raw)
	}
	return json.NewEncoder(w).Encode(reply)
}

// A lockedWriter keeps a refusal from landing inside one of the SDK's messages.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

func (l *lockedWriter) Close() error { return nil }
