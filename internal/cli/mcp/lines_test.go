package mcp_test

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

func TestMalformedLinesAreRefusedAndServingGoesOn(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testkit.Magpie(t), "mcp")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	check(t, errors.Join(inErr, outErr, cmd.Start()))
	replies := bufio.NewReader(stdout)
	ask := func(line string) result {
		t.Helper()
		_, err := fmt.Fprintln(stdin, line)
		check(t, err)
		reply, err := replies.ReadString('\n')
		if err != nil {
			t.Fatalf("no reply to %.80s: %v", line, err)
		}
		return result{t, reply}
	}

	ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test"}}}`).
		want("result.serverInfo.name", "magpie")
	for _, tt := range []struct{ line, code, id, why string }{
		{`hello`, "-32700", "", "not JSON"},
		{`{"jsonrpc":"2.0","id":1,"method":`, "-32700", "", "not JSON"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping"} {}`, "-32700", "", "not JSON"},
		{"\x00\xff", "-32700", "", "not JSON"},
		{strings.Repeat("[", 20_000), "-32700", "", "depth"},
		{`null`, "-32600", "", "JSON-RPC"},
		{`{"id":"a","method":"ping"}`, "-32600", "a", "JSON-RPC"},
		{`{"jsonrpc":"2.0","id":2,"method":7}`, "-32600", "2", "JSON-RPC"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "-32600", "", "JSON-RPC"},
		{`[{"jsonrpc":"2.0","id":3,"method":"ping"}]`, "-32600", "", "batches"},
		{`{"jsonrpc":"2.0","id":4,"method":"` + strings.Repeat("x", 17<<20) + `"}`, "-32600", "4", "16 MiB"},
	} {
		ask(tt.line).want("jsonrpc", "2.0", "error.code", tt.code, "id", tt.id).has("error.message", tt.why)
		ask("\n"+` {"jsonrpc":"2.0","id":9,"method":"ping"} `+"\r").want("id", "9", "result", "{}")
	}
	check(t, errors.Join(stdin.Close(), cmd.Wait()))
}
