package config

// Answers says which numbers base and head must agree on.
type Answers struct{}

// Correctness is the block of that name, which serves every kernel of a file.
type Correctness struct{}

func (a *Answers) fields() fields { return fields{} }

func (a *Answers) changes(b *Answers, note noteFunc) {}

// inherit fills in what the entry leaves open.
func (a *Answers) inherit(c Correctness) {}

// HoldTo replaces what is policy with the target branch's.
func (a *Answers) HoldTo(policy Answers) {}

func readCorrectness(v value) (c Correctness) {
	v.fields(fields{
		"backend": func(v value) {
			if oneOf("testcase", "accordo")(v) == "accordo" {
				v.errorf("Accordo is not supported, and without it a wrong kernel could pass: remove this backend and compare the outputs in testcase_command, which may run `accordo validate`")
			}
		},
		"accordo": block(names("kernel_name", "reference_binary", "optimized_binary", "atol", "rtol", "equal_nan",
			"timeout_seconds", "kernel_args", "working_directory")),
	})
	return c
}
