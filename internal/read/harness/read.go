package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits on what one run may report.
const (
	// MaxOutput is the most bytes that are read, over all files.
	MaxOutput = 256 << 20
	// MaxMeasurements is the most measurements, and the most rows, in a Result.
	MaxMeasurements = 100_000

	maxName = 64 << 10 // bytes; C++ kernel names reach several thousand
)

var errTooLarge = fmt.Errorf("the output is larger than %d MiB: print less, or trace a shorter run", MaxOutput>>20)

// Read returns the measurements in what a benchmark printed.
//
// Beside an error, the Result is not nil when it is worth showing: when every
// row failed or was skipped, and when only [ErrConfig] keeps the measurements
// from being judged.
func Read(data []byte, opts Options) (*Result, error) {
	if len(data) > MaxOutput {
		return nil, errTooLarge
	}
	return readInputs([]*input{{text: cleanText(string(data))}}, opts)
}

// ReadFiles is [Read] for the files that a benchmark wrote. They merge into one
// Result, in which rows of the same name count as repetitions.
func ReadFiles(paths []string, opts Options) (*Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("there is no output file to read: check bench_output")
	}
	paths = withoutCompanions(paths)
	var inputs []*input
	room := int64(MaxOutput)
	for _, path := range paths {
		text, err := readFile(path, room)
		if err != nil {
			return nil, err
		}
		room -= int64(len(text))
		inputs = append(inputs, &input{file: filepath.Base(path), text: cleanText(text), siblings: len(paths) - 1})
	}
	return readInputs(inputs, opts)
}

// withoutCompanions sorts paths, and drops the files that tools write beside
// their results, which a pattern such as out/* also matches.
func withoutCompanions(paths []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(paths)))
	kept := slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return slices.Contains([]string{".png", ".html", ".pdf", ".svg"}, filepath.Ext(path)) ||
			isRocprofCompanion(path, all)
	})
	if len(kept) == 0 {
		return all
	}
	return kept
}

func readFile(path string, room int64) (string, error) {
	// Opening a named pipe would wait for ever.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	case info.Size() > room:
		return "", errTooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(info.Size()))
	n, err := io.Copy(&text, io.LimitReader(file, room+1))
	if n > room {
		return "", errTooLarge
	}
	return text.String(), err
}

func readInputs(inputs []*input, opts Options) (*Result, error) {
	if err := opts.validateFormat(); err != nil {
		return nil, configErrorf("%v", err)
	}
	if opts.reader() == Wall {
		return nil, errors.New("bench_format: wall times the whole process, and reads no output")
	}
	if opts.reader() == Resources {
		return nil, errors.New("bench_format: resources reads built files, and no output")
	}
	c := newCollector(opts)
	format, err := c.read(inputs)
	if err != nil {
		return nil, err
	}
	res := c.result(format)
	if len(res.Measurements) == 0 {
		return res, inputs[0].locate(fmt.Errorf("no measurement in the output, read as %s%s; %s",
			res.Format, res.describeEmpty(), firstLines(inputs[0].text)))
	}
	return res, res.checkGates()
}

// read hands each input to its reader, and returns the names of those it used.
func (c *collector) read(inputs []*input) (string, error) {
	var used []string
	docs := make([][]gjson.Result, len(formats))
	for _, in := range inputs {
		i, err := in.detect(c.opts.reader())
		if err != nil {
			return "", in.locate(err)
		}
		f := formats[i]
		if !slices.Contains(used, f.name) {
			used = append(used, f.name)
		}
		if claimed := in.claimedBy(f); len(claimed) > 0 {
			docs[i] = append(docs[i], claimed...)
		} else if f.read != nil {
			f.read(c, in)
		}
		if c.err != nil {
			return "", in.locate(c.err)
		}
	}
	for i, f := range formats {
		if len(docs[i]) > 0 {
			f.readJSON(c, docs[i])
		}
	}
	return strings.Join(used, "+"), c.err
}
