package git

import "context"

// Dirty reports whether the working tree differs from HEAD, outside the globs.
// It is far cheaper than [Repo.WorkingTree], and says yes when it cannot tell.
func (r *Repo) Dirty(ctx context.Context, except []string) bool {
	args := []string{"status", "--porcelain", "--untracked-files=all", "--", "."}
	for _, pattern := range except {
		args = append(args, ":(exclude,glob)"+pattern)
	}
	out, err := r.git.with("GIT_OPTIONAL_LOCKS=0").run(ctx, args...)
	return err != nil || len(out) > 0
}
