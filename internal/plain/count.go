package plain

import "fmt"

// Count writes a number and its noun, as in "1 case" and "2 cases".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
