// Package amd writes the folders and files that users of AMD's Magpie expect a
// run to leave.
//
// A command makes its folder with [Workspace] before the run, so that the worker
// can put profiles and logs there, and adds the report files afterwards.
package amd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

// stampLayout is the local time in a workspace's name and in its reports.
const stampLayout = "20060102_150405"

// Workspace makes the folder PARENT/NAME_YYYYMMDD_HHMMSS, and returns its
// absolute path. If another run has that name it takes the next free second, so
// the names keep their form and their order.
func Workspace(parent, name string, now time.Time) (dir string, err error) {
	if parent, err = filepath.Abs(parent); err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	const tries = 10_000
	for range tries {
		dir = filepath.Join(parent, FileName(name)+"_"+now.Format(stampLayout))
		switch err := os.Mkdir(dir, 0o777); {
		case err == nil:
			return dir, nil
		case !errors.Is(err, fs.ErrExist):
			return "", err
		}
		now = now.Add(time.Second)
	}
	return "", fmt.Errorf("%s has no free name for a workspace: remove some of its folders", parent)
}

// maxName leaves room for a time in the 255 bytes of a file's name.
const maxName = 200

// FileName turns anything but letters, digits, - and _ into _.
func FileName(id string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, id)
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}
