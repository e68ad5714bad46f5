// Package config reads magpie.yaml, a superset of AMD Magpie's kernel and
// benchmark files.
//
// [Parse] turns the bytes of one file into a [File], or reports all that is
// wrong with it. It reads neither the disk nor the environment, so the same
// bytes mean the same on every machine. Which revision's file supplies the
// policy is the caller's choice, and variables expand later, on the worker.
package config
