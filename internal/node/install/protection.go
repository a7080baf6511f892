package install

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
)

// OptOutFile keeps unattended runs and the pre-start hook from doing anything while it exists.
const OptOutFile = settingsDir + "/disabled"

const (
	optionsFile  = "/etc/default/kubeadm-finalize"
	hookArgument = "--before-start"
)

// renewalFlag finds the timer's flag in optionsFile, which wins over RenewalFile.
var renewalFlag = regexp.MustCompile(`(?m)^\s*KUBEADM_FINALIZE_RUN_ARGS=.*--renew[-_]control[-_]plane(=(?i:false|f|0)\b)?`)

// Check says whether the node would renew its certificates by itself. It goes by what systemd has
// loaded, and by the files where none runs.
func Check(ctx context.Context, root hostfs.Root, controlPlane bool) api.Protection {
	lacking := []string{}
	lacks := func(what string, does bool) {
		if does && !slices.Contains(lacking, what) {
			lacking = append(lacking, what)
		}
	}
	lacks(OptOutFile+" exists", root.Exists(OptOutFile))
	if !root.Exists(timerLink) {
		return api.Protection{Lacking: append(lacking, "the timer is not enabled")}
	}
	lacks("the units do not find "+programName, findProgram(root) == "")

	switch manager, err := systemd.ConnectManager(ctx, root); {
	case errors.Is(err, systemd.ErrNoManager):
		lacks(noHook, !root.Exists(hookPath))
	case err != nil:
		lacks(err.Error(), true)
	default:
		lacking = append(lacking, lackingInSystemd(ctx, manager)...)
		manager.Close()
	}

	options, err := root.ReadFile(optionsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		lacks(err.Error(), true)
	}
	renews := root.Exists(RenewalFile)
	if flags := renewalFlag.FindAllSubmatch(options, -1); flags != nil {
		renews = flags[len(flags)-1][1] == nil
	}
	lacks("the control plane's renewal is off", controlPlane && !renews)
	return api.Protection{Protected: len(lacking) == 0, Lacking: lacking}
}

const noHook = "the kubelet has no pre-start hook"

func lackingInSystemd(ctx context.Context, manager systemd.Manager) (lacking []string) {
	require := func(otherwise string, holds bool, err error) {
		if err != nil {
			lacking = append(lacking, err.Error())
		} else if !holds {
			lacking = append(lacking, otherwise)
		}
	}
	holds, err := manager.Active(ctx, timer)
	require("the timer is not running", holds, err)
	holds, err = manager.Loaded(ctx, service)
	require(service+" is missing, masked or faulty", holds, err)
	// Before the kubelet is installed, systemd has no unit to add the hook to.
	if holds, err = manager.Loaded(ctx, systemd.Name); holds {
		holds, err = manager.RunsBeforeKubelet(ctx, hookArgument)
	} else {
		holds = true
	}
	require(noHook, holds, err)
	return lacking
}
