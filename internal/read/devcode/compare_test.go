package devcode

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// functions reads a list such as "f(int) 8 a.so; g() 0": signature, scratch, and perhaps file and architecture.
func functions(list string) []Function {
	var all []Function
	for item := range strings.SplitSeq(list, ";") {
		if words := append(strings.Fields(item), "", ""); len(words) > 2 {
			name, _, _ := strings.Cut(words[0], "(")
			scratch, _ := strconv.ParseInt(words[1], 10, 64)
			all = append(all, Function{Name: name, Signature: words[0], File: words[2], Arch: words[3], Usage: Usage{Scratch: scratch}})
		}
	}
	return all
}

func describe(pairs []Pair) string {
	var parts []string
	for _, p := range pairs {
		values := [2]string{"-", "-"}
		for i, f := range []*Function{p.Base, p.Head} {
			if f != nil {
				values[i] = fmt.Sprint(f.Usage[Scratch])
			}
		}
		parts = append(parts, p.Name+" "+values[0]+">"+values[1])
	}
	return strings.Join(parts, "; ")
}

func TestCompare(t *testing.T) {
	for name, test := range map[string][3]string{
		"added and removed":     {"f() 0; g() 0", "g() 8; h() 0", "f 0>-; g 0>8; h ->0"},
		"a new parameter":       {"f(int) 0", "f(int,int) 8", "f 0>8"},
		"overloads":             {"f(int) 0; f(char) 4", "f(int) 8; f(char) 4", "f(char) 4>4; f(int) 0>8"},
		"a new tile size":       {"f<float,64>() 0; f<char,64>() 0", "f<float,128>() 8; f<char,32>() 4", "f<char,64> 0>4; f<float,64> 0>8"},
		"another type":          {"f<float>() 0", "f<double>() 8", "f<double> ->8; f<float> 0>-"},
		"one tile size for two": {"f<1>() 0", "f<2>() 8; f<3>() 0", "f<1> 0>-; f<2> ->8; f<3> ->0"},
		"a renamed file":        {"f() 0 a", "f() 8 b", "f 0>8"},
		"copies":                {"f() 0 a; f() 0 b", "f() 8 a; f() 8 b; f() 8 c", "f 0>8"},
		"copies that differ":    {"f() 0 a; f() 0 b", "f() 0 a; f() 8 b", "f in a 0>0; f in b 0>8"},
		"another architecture":  {"f() 0 a sm_80", "f() 8 a sm_90", "f 0>-; f ->8"},
	} {
		if got := describe(Compare(functions(test[0]), functions(test[1]))); got != test[2] {
			t.Errorf("%s: got %q, want %q", name, got, test[2])
		}
	}
}

func TestSortByWeight(t *testing.T) {
	pairs := Compare(functions("a() 0; b() 0; c() 90; e() 0"), functions("a() 0; b() 8; c() 0; d() 16; e() 0"))
	pairs[4].Head.Usage[CodeSize] = 1000
	SortByWeight(pairs)
	if got, want := describe(pairs), "c 90>0; d ->16; b 0>8; e 0>0; a 0>0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
