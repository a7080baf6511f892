package main

import (
	"context"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// reportLabel is the label of the progress lines about the report.
const reportLabel = "report"

// needsReport reports whether a run should update the timer's report. A manual run does so if it may have made that
// report wrong. The pre-start hook never does, because the kubelet is waiting for it.
func needsReport(options repair.Options, done repair.Outcome) bool {
	switch {
	case options.Policy.DryRun || options.Surveyor.Offline || options.Policy.Trigger == plan.KubeletStart:
		return false
	case options.Policy.Trigger == plan.Timer:
		return true
	case done.Facts == nil || !install.Enabled(options.Surveyor.Root):
		return false
	case done.Changed():
		return true
	}
	reported, _ := api.TimerReportIn(done.Facts.Server.Node.Annotations)
	return reported != nil && (reported.Worst() != nil || reported.Limit.Time.IsZero())
}

// report writes the timer's report. A failure is only a warning, because "cluster status" shows a missing report.
func (a *app) report(ctx context.Context, reporter workflow.Reporter, say func(text string)) {
	reporter.Units, reporter.Version = a.protection(reporter.Surveyor.Root), readVersion().Version
	if err := reporter.Report(ctx); err != nil && ctx.Err() == nil {
		say("WARNING: cannot write this node's report to its Node, so \"cluster status\" may be out of date: " + err.Error())
	}
}

// reportBadSettings writes the report of a timer whose run cannot even begin.
func (a *app) reportBadSettings(ctx context.Context, fault error, progress api.Progress) {
	if root, err := a.root(); err == nil {
		reporter := workflow.Reporter{Surveyor: survey.Surveyor{Root: root, Now: a.now}, RunErr: fault}
		a.report(ctx, reporter, func(text string) { progress.Say(reportLabel, text) })
	}
}

// timerSurveyor returns a surveyor that looks at the node as the timer does, or with the default settings if there is no
// timer or its settings are bad.
func (a *app) timerSurveyor(ctx context.Context, root hostfs.Root) survey.Surveyor {
	if command, found := install.CommandOf(ctx, root, install.TimerRun); found {
		if parsed, err := a.parse(command.Args); err == nil && parsed.cmd.Name() == "run" {
			parsed.rootfs = a.rootfs
			if surveyor, err := parsed.runFlags.surveyor(parsed.app); err == nil {
				surveyor.Offline = false
				return surveyor
			}
		}
	}
	return survey.Surveyor{Root: root, Now: a.now}
}
