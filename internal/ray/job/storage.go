package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/report"
)

// defaultSharedStorage is where AMD's Magpie looks for the shared storage.
const defaultSharedStorage = "/shared_nfs/magpie"

// A sharedStorage is a folder that every node mounts, for models and results.
type sharedStorage struct {
	root       string // empty if this node lacks the folder
	configured string // shared_storage_path, which may be empty
	taskID     string
}

func findStorage(s *spec) sharedStorage {
	storage := sharedStorage{configured: s.SharedStorage, taskID: s.TaskID}
	if root := cmp.Or(s.SharedStorage, defaultSharedStorage); isDir(root) {
		storage.root = root
	}
	return storage
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// applyEnv points the model cache and InferenceX at the storage, unless their
// variables are set already.
func (s sharedStorage) applyEnv() {
	if s.root == "" {
		return
	}
	setDefault := func(name, value string) { os.Setenv(name, cmp.Or(os.Getenv(name), value)) }
	setDefault("HF_HOME", filepath.Join(s.root, "hf_cache"))
	setDefault("TRANSFORMERS_CACHE", filepath.Join(os.Getenv("HF_HOME"), "hub"))
	if scripts := filepath.Join(s.root, "InferenceX"); isDir(scripts) {
		setDefault(config.InferenceXVar, scripts)
	}
}

func (s sharedStorage) taskDir() string { return filepath.Join(s.root, "results", s.taskID) }

// resultsDir makes the task's folder and returns it, or "" if it can have none.
func (s sharedStorage) resultsDir() string {
	if s.root == "" || os.MkdirAll(s.taskDir(), 0o777) != nil {
		return ""
	}
	return s.taskDir()
}

// save leaves a copy of what was measured in the task's folder. A node with no
// storage is an error only if the config named one.
func (s sharedStorage) save(rep *report.Report) error {
	switch {
	case s.root == "" && s.configured == "":
		return nil
	case s.root == "":
		return fmt.Errorf("shared_storage_path %s is not a folder on the node, so the model cache and the results were not kept there", s.configured)
	}
	data, err := json.Marshal(rep)
	if err == nil {
		err = os.MkdirAll(s.taskDir(), 0o777)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(s.taskDir(), "measurements.json"), data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("the results were not kept on the shared storage: %w", err)
	}
	return nil
}
