package unitfile

import (
	"fmt"
	"strings"
)

// Specifiers are what %n, %H and the like stand for.
type Specifiers struct {
	Unit      string // such as kubelet.service
	Fragment  string // the unit's main file
	Hostname  string
	MachineID string
}

func (s Specifiers) expand(text string) (string, error) {
	var out strings.Builder
	for {
		before, after, _ := strings.Cut(text, "%")
		if after == "" {
			return out.String() + text, nil
		}
		value, err := s.value(after[0])
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		if text = after[1:]; out.Len() > maxCommandLine {
			return "", errTooLong
		}
	}
}

// fixedSpecifiers are the same for every unit of the system's manager.
var fixedSpecifiers = map[byte]string{
	'%': "%", 'C': "/var/cache", 'D': "/usr/share", 'E': "/etc", 'L': "/var/log", 'S': "/var/lib", 't': "/run",
	'T': "/tmp", 'V': "/var/tmp", 'h': "/root", 'u': "root", 'g': "root", 'U': "0", 'G': "0",
}

func (s Specifiers) value(letter byte) (string, error) {
	if value, ok := fixedSpecifiers[letter]; ok {
		return value, nil
	}
	name := strings.TrimSuffix(s.Unit, ".service")
	prefix, instance, _ := strings.Cut(name, "@")
	switch letter {
	case 'n':
		return s.Unit, nil
	case 'N':
		return name, nil
	case 'p', 'P':
		return prefix, nil
	case 'i', 'I':
		return instance, nil
	case 'j', 'J':
		return prefix[strings.LastIndex(prefix, "-")+1:], nil
	case 'f':
		return "/" + prefix, nil
	case 'H':
		return orUnknown(s.Hostname), nil
	case 'l':
		short, _, _ := strings.Cut(s.Hostname, ".")
		return orUnknown(short), nil
	case 'm':
		return orUnknown(s.MachineID), nil
	case 'y':
		return orUnknown(s.Fragment), nil
	case 'Y':
		return orUnknown(s.Fragment[:max(0, strings.LastIndex(s.Fragment, "/"))]), nil
	case 'a', 'A', 'b', 'B', 'c', 'd', 'M', 'o', 'q', 'r', 'R', 's', 'v', 'w', 'W':
		return Unknown, nil
	}
	if isAlphanumeric(letter) {
		return "", fmt.Errorf("the unknown specifier %%%c (write %%%% for a percent sign)", letter)
	}
	return string([]byte{'%', letter}), nil
}

func orUnknown(value string) string {
	if value == "" {
		return Unknown
	}
	return value
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
