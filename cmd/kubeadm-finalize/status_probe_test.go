package main

import (
	"strings"
	"testing"
)

func TestUsageErrorsFollowTheMonitoringProtocol(t *testing.T) {
	root := t.TempDir()
	for format, exit := range map[string]int{formatNagios: 3, formatDetector: 2} {
		for line, cause := range map[string]string{
			"status -o F --bogus":             "unknown flag",
			"status --bogus -o F":             "unknown flag",
			"status --bogus=1 --output=F":     "unknown flag",
			"status -z -oF":                   "unknown shorthand",
			"status ---x --output F":          "bad flag syntax",
			"status --timeout soon -o F":      "invalid argument",
			"status --timeout -o F":           "invalid argument",
			"status -o F --timeout":           "needs an argument",
			"status -o xml -o F":              "invalid argument",
			"status -o F -o xml":              "invalid argument",
			"status extra -o F":               "takes no arguments",
			"status -o F extra":               "takes no arguments",
			"-o F status extra":               "takes no arguments",
			"--offline status --bogus=1 -o F": "unknown flag",
		} {
			args := append([]string{"kubeadm-finalize", "--rootfs", root}, strings.Fields(strings.ReplaceAll(line, "F", format))...)
			result := invoke(t.Context(), t, args...).want(exit, cause)
			if strings.Count(result.stdout, "\n") != 1 || result.stderr != "" {
				t.Errorf("%q printed %q and %q", args, result.stdout, result.stderr)
			}
		}
	}
	invoke(t.Context(), t, "kubeadm-finalize", "--rootfs", root, "status", "-o", "nagios", "-o", "json", "--bogus").want(1, "error: unknown flag")
	invoke(t.Context(), t, "kubeadm-finalize", "--rootfs", root, "run", "-o", "nagios").want(1, "error: invalid argument")
}
