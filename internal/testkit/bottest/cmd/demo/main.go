// Demo has the bot gate a change to the example kernels, on the Ray cluster in
// $RAY_ADDRESS and against the stand-in for GitHub. Run it through
// scripts/demo-bot.sh.
//
//	demo ROOT
//
// ROOT is the repository. It must hold bin/magpie, and gets bin/demo-run.html.
package main

import (
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit/bottest"
)

func main() {
	if len(os.Args) != 2 || os.Getenv("RAY_ADDRESS") == "" {
		fmt.Fprintln(os.Stderr, "usage: RAY_ADDRESS=URL demo ROOT")
		os.Exit(2)
	}
	// Ctrl-C reaches the bot too, and its exit ends the demo with a clean-up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if !bottest.Do(func(t testing.TB) { demo(t, os.Args[1]) }) {
		os.Exit(3)
	}
}

func demo(t testing.TB, root string) {
	r := bottest.New(t, filepath.Join(root, "bin", "magpie"), nil)
	if err := os.CopyFS(r.Repo.Dir, os.DirFS(filepath.Join(root, "examples", "cpu-kernels"))); err != nil {
		t.Fatal(err)
	}
	r.Repo.Commit(nil)
	r.Repo.Git("apply", filepath.Join(root, "examples", "cpu-kernels.patch"))
	pull := r.Propose(nil)
	r.Flags = []string{"--ray-address", os.Getenv("RAY_ADDRESS"), "--drain", "1s"}
	r.Env = []string{"RAY_AUTH_TOKEN=" + os.Getenv("RAY_AUTH_TOKEN")}
	r.Start()

	fmt.Printf("The bot is at %s, and a stand-in for GitHub at %s.\n", r.Address, r.URL)
	fmt.Println("A pull request changes sgemm and softmax. A maintainer comments: /magpie benchmark")
	r.Tell(r.CommentEvent(pull.Number, "maintainer", "/magpie benchmark"))
	r.Await("the check", func() bool { return r.States(pull.SHA) != "" })
	fmt.Printf("The check is %s.\n", r.States(pull.SHA))
	r.Await("the comment", func() bool { return len(r.Posted(pull.Number)) > 0 })

	_, comment, _ := strings.Cut(r.Posted(pull.Number)[0], "\n") // after the hidden marker
	check := r.Checks(pull.SHA)[0]
	fmt.Printf("\n%s\nThe check concluded: %s\nThe run's page: %s\n", comment, check.Conclusion, check.DetailsURL)
	status, page := bottest.Get(check.DetailsURL)
	if status != http.StatusOK || strings.Contains(r.Log(), `"outcome":"error"`) {
		t.Fatalf("the run failed; its page answers %d", status)
	}
	saved := filepath.Join(root, "bin", "demo-run.html")
	if err := os.WriteFile(saved, []byte(page), 0o644); err != nil {
		t.Fatal(err)
	}
	fmt.Println("That address ends with the demo, so the page is saved as", saved)
	r.Stop()
}
