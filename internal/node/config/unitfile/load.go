package unitfile

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
)

var (
	// ErrNotFound means that no directory of the search path has the unit.
	ErrNotFound = errors.New("there is no such unit")
	// ErrMasked means that the unit's file is empty or a link to /dev/null.
	ErrMasked = errors.New("the unit is masked")
)

// searchPath is where the system's manager looks for units. The first directory wins.
var searchPath = []string{
	"/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient", "/run/systemd/generator.early",
	"/etc/systemd/system", "/etc/systemd/system.attached", "/run/systemd/system", "/run/systemd/system.attached",
	"/run/systemd/generator", "/usr/local/lib/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system",
	"/run/systemd/generator.late",
}

// Load reads the unit that specifiers names, with its drop-ins.
func (r *Reader) Load(specifiers Specifiers) (*Service, error) {
	for _, dir := range searchPath {
		file := path.Join(dir, specifiers.Unit)
		data, err := r.read(file)
		switch {
		case r.skipped(file, err):
			continue
		case err != nil:
			return nil, err
		case len(data) == 0:
			return nil, ErrMasked
		}
		// A link to another name in the search path is an alias, and both names have drop-ins.
		names := []string{specifiers.Unit}
		specifiers.Fragment, _ = r.Root.Resolve(file)
		if name := path.Base(specifiers.Fragment); name != specifiers.Unit && slices.Contains(searchPath, path.Dir(specifiers.Fragment)) {
			names, specifiers.Unit = []string{name, specifiers.Unit}, name
		}
		service := &Service{CommandKey: r.CommandKey}
		if err := service.Apply(r.canonical(file), data, specifiers); err != nil {
			return nil, err
		}
		return service, r.applyDropIns(service, names, specifiers)
	}
	return nil, ErrNotFound
}

// ApplyDropIns reads only the unit's drop-ins into service.
func (r *Reader) ApplyDropIns(service *Service, specifiers Specifiers) error {
	return r.applyDropIns(service, []string{specifiers.Unit}, specifiers)
}

func (r *Reader) applyDropIns(service *Service, names []string, specifiers Specifiers) error {
	var dirs []string
	for _, name := range append(names, "service") {
		for _, dir := range searchPath {
			dirs = append(dirs, path.Join(dir, name+".d"))
		}
	}
	return r.eachDropIn(dirs, func(file string, data []byte) {
		// systemd keeps what it read of a drop-in before a bad line, and goes on to the next.
		if err := service.Apply(file, data, specifiers); err != nil {
			service.ignore(Word{string(data), file}, "systemd stops reading at "+err.Error())
		}
	})
}

// eachDropIn visits the *.conf files of dirs in order of name. If two files have the same name, the one in the earlier
// directory is used.
func (r *Reader) eachDropIn(dirs []string, visit func(file string, data []byte)) error {
	byName := map[string]string{}
	for _, dir := range dirs {
		entries, err := r.list(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if name := entry.Name(); path.Ext(name) == ".conf" && name[0] != '.' && byName[name] == "" {
				byName[name] = path.Join(dir, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		data, err := r.read(byName[name])
		if err != nil && !r.skipped(byName[name], err) {
			return err
		}
		visit(r.canonical(byName[name]), data)
	}
	return nil
}

// canonical names a file under /usr/lib where /lib is only a link to that.
func (r *Reader) canonical(file string) string {
	if !strings.HasPrefix(file, "/lib/") {
		return file
	}
	lib, _ := r.Root.Resolve("/lib")
	return path.Join(lib, strings.TrimPrefix(file, "/lib/"))
}

// DefaultEnvironment reads the variables that the manager's own configuration gives to every unit.
func (r *Reader) DefaultEnvironment(specifiers Specifiers) (map[string]Word, error) {
	var manager Service
	apply := func(file string, data []byte) {
		for line, err := range assignments(string(data)) {
			if err == nil && line.section == "Manager" && line.key == "DefaultEnvironment" {
				manager.assignEnvironment(Word{line.value, file}, specifiers)
			}
		}
	}
	var dirs []string
	found := false
	for _, prefix := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib"} {
		file := prefix + "/systemd/system.conf"
		dirs = append(dirs, file+".d")
		if found {
			continue
		}
		data, err := r.read(file)
		found = err == nil
		if !found && !r.skipped(file, err) {
			return nil, err
		}
		apply(file, data)
	}
	err := r.eachDropIn(dirs, apply)
	return manager.Environment, err
}
