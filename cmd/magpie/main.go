// Magpie runs a change's kernels against its base and says whether the change
// made one wrong or slower. See magpie --help.
package main

import (
	"os"

	"github.com/org/magpie-action/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
