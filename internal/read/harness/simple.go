package harness

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/report"
)

// The simple format is an array of {name, unit, value}, or one such object a
// line. It is also github-action-benchmark's custom JSON.

func isSimple(doc gjson.Result) bool {
	first := firstRecord(doc)
	hasOutcome := has(first, "value") || has(first, "error") || has(first, "skipped")
	if !doc.IsArray() { // with any less, it is more likely a line of a JSON log
		return has(first, "unit", "value") || has(first, "unit", "name") && hasOutcome
	}
	return has(first, "unit", "value") || has(first, "name") && (hasOutcome || has(first, "unit"))
}

func readSimple(c *collector, docs iter.Seq[gjson.Result]) {
	reader := simpleReader{c: c, seen: ordinals{}, uses: map[string]fieldUse{}}
	for entry := range c.records(docs) {
		if !entry.IsObject() {
			c.stop(fmt.Errorf(`%s is not an object with "name", "unit" and "value"`, oneLine(clip(entry.Raw))))
			return
		}
		reader.read(entry)
	}
}

type simpleReader struct {
	c    *collector
	seen ordinals
	uses map[string]fieldUse // by key
}

// A fieldUse is what a field of an entry says, to go by its key.
type fieldUse int

const (
	settingField fieldUse = iota + 1 // it may tell entries of one name apart
	problemField                     // it is the first to be asked
	deviceField
	runField
	otherField // it belongs to the format, or describes the same measurement
)

// maxFields bounds what is remembered about the keys of one output.
const maxFields = 1000

func (s *simpleReader) use(key string) fieldUse {
	use := s.uses[key]
	if use != 0 {
		return use
	}
	switch id := columnID(key); {
	case runNames[id]:
		use = runField
	case deviceNames[id]:
		use = deviceField
	case problemNames[id]:
		use = problemField
	case inList(key, "name metric unit value better exact label error skipped range extra"), tallyNames[id], addressNames[id],
		namesSpeed(key), hasWord(key, timeWords, rateWords, countWords, middleWords, medianWords, spreadWords, errorWords, statisticWords, overheadWords, totalWords):
		use = otherField
	default:
		use = settingField
	}
	if len(s.uses) < maxFields {
		s.uses[key] = use
	}
	return use
}

// row returns the row of an entry. Entries of one name are repetitions unless
// another field differs. A fraction may as well be a setting as a further
// result, so entries that have one are numbered, and not named after it.
func (s *simpleReader) row(entry gjson.Result, name, metric string) *row {
	var settings, problem []pair
	hasFraction, isRun := false, false
	for key, value := range s.c.members(entry) {
		switch use := s.use(key); {
		case use == runField:
			isRun = true
		case use == otherField, value.Type == gjson.Null, s.c.checkOf(key) != noCheck && (value.Type != gjson.String || isVerdict(value.Str)):
		case value.Type != gjson.String && strings.Contains(value.Raw, "."):
			hasFraction = true
		case use == problemField:
			problem = append(problem, pair{key, compact(value)})
		default:
			settings = append(settings, pair{key, compact(value)})
			if use == deviceField {
				s.c.addDevice(value.Str)
			}
		}
	}
	settings = slices.Concat(problem, settings)
	if hasFraction && !isRun {
		name += s.seen.suffix(strings.Join([]string{name, metric, joinPairs(settings)}, "\n"))
	}
	r := s.c.variant(name, settings...)
	if r.id.Key == "" {
		r.terse = true
		r.problem = slices.DeleteFunc(problem, func(p pair) bool { return !shapeNames[columnID(p.key)] })
		s.c.setKey(r, name, slices.DeleteFunc(settings, func(p pair) bool { return originNames[columnID(p.key)] })...)
	}
	return r
}

// compact returns a value as a name shows it.
func compact(value gjson.Result) string {
	if value.Type == gjson.JSON {
		return value.Get("@ugly").Raw
	}
	return value.String()
}

// simpleFields are those that the format itself defines.
type simpleFields struct {
	name, metric, unit, value, better, exact, label, failure, skipped gjson.Result
	// more means that the entry has other fields too.
	more bool
}

// fieldsOf takes them in one pass, since every run of a large suite is read.
func fieldsOf(entry gjson.Result) (f simpleFields) {
	for key, value := range entry.ForEach {
		var field *gjson.Result
		switch key.Str {
		case "name":
			field = &f.name
		case "metric":
			field = &f.metric
		case "unit":
			field = &f.unit
		case "value":
			field = &f.value
		case "better":
			field = &f.better
		case "exact":
			field = &f.exact
		case "label":
			field = &f.label
		case "error":
			field = &f.failure
		case "skipped":
			field = &f.skipped
		default:
			f.more = true
			continue
		}
		if !field.Exists() {
			*field = value
		}
	}
	return f
}

func (s *simpleReader) read(entry gjson.Result) {
	own := fieldsOf(entry)
	if !own.more && !own.failure.Exists() {
		entry = gjson.Result{} // it has no setting and no check to look for
	}
	first := sample{
		unit: own.unit.String(), label: own.label.String(), exact: own.exact.Bool(),
		better: Direction(strings.ToLower(own.better.String())), role: primary, mayBeGiven: true,
	}
	u := lookupUnit(first.unit)
	first.metric = cmp.Or(own.metric.String(), metricFor(u))
	r := s.row(entry, own.name.String(), first.metric)
	switch failure, skip := own.failure, own.skipped; {
	case failure.Str != "" || failure.Type == gjson.True:
		r.fail(report.FaultCrash, failure.Str)
		return
	case failure.IsObject():
		r.fail(report.FaultCrash, failure.Raw)
		return
	case skip.Str != "" || skip.Type == gjson.True:
		r.skip(skip.Str)
		return
	}
	s.c.checkFields(r, entry)
	if err := first.better.validate(); err != nil {
		s.c.stop(fmt.Errorf("%q: %w", clip(r.name), err))
	}
	value := own.value
	if _, ok := number(value); ok && u.isRate() && first.better != Lower {
		first.role = candidate // a rate beside a time is the same measurement again
	}
	s.c.addField(r, value, first)
}

// metricFor names a metric that has only a unit, so that the name outlasts a
// change of prefix.
func metricFor(u unit) string {
	switch u.base {
	case seconds:
		return "time"
	case bytesUnit:
		return "size"
	case bytesRate:
		return "bandwidth"
	case flopsRate:
		return "flops"
	case "":
		return "value"
	}
	return u.base
}
