package bot_test

import (
	"syscall"
	"testing"

	"github.com/org/magpie-action/internal/testkit/bottest"
)

// A rootless container has 65,536 user ids, and so none to spare.
func TestPrivateRepositoryIsAloneWhereAllRunAsOneUser(t *testing.T) {
	needUsers(t)
	first := prepare(t)
	ids := []syscall.SysProcIDMap{{Size: 65536}}
	first.Attributes = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true}
	probe := first.Command()
	probe.Args = []string{probe.Path, "bot", "--help"}
	if err := probe.Run(); err != nil {
		t.Skip("skipped: this machine allows no user namespace: ", err)
	}
	second := first.another("acme/second", bottest.Project())
	first.Start()
	first.wantAdmitted()
	second.wantRefused()

	second.SetPublic(true)
	second.wantRefused()
	first.SetPublic(true)
	first.wantAdmitted()
	second.wantAdmitted()
}
