package change

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCheckDisk(t *testing.T) {
	for name, test := range map[string]struct {
		disk unix.Statfs_t
		want string
	}{
		"room":             {unix.Statfs_t{Blocks: 9, Bfree: 1, Files: 9, Ffree: 1}, ""},
		"no totals":        {unix.Statfs_t{}, ""},
		"read-only":        {unix.Statfs_t{Flags: unix.ST_RDONLY, Blocks: 9, Bfree: 1}, "read-only"},
		"no blocks":        {unix.Statfs_t{Blocks: 9}, "full"},
		"no inodes":        {unix.Statfs_t{Blocks: 9, Bfree: 1, Files: 9}, "full"},
		"root's room only": {unix.Statfs_t{Blocks: 9, Bfree: 1, Bavail: 0}, ""},
	} {
		if err := checkDisk("/pki", test.disk); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
