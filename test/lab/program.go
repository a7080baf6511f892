package lab

import (
	"os/exec"
	"path/filepath"
)

// Program builds the test program in test/lab/NAME, and returns the path at which every node finds it.
func (c *Cluster) Program(name string) string {
	c.t.Helper()
	built := filepath.Join(c.t.TempDir(), name)
	build := exec.CommandContext(session.ctx, "go", "build", "-o", built, "./test/lab/"+name)
	build.Dir = session.repository
	if output, err := build.CombinedOutput(); err != nil {
		c.t.Fatalf("building %s: %v\n%s", name, err, output)
	}
	return c.Share(built, name)
}
