// Command vip stands in for kube-vip. It puts the address in $address on eth0 for as long as it holds a Lease.
//
// Like kube-vip, it reads /etc/kubernetes/admin.conf once, talks to its own node's API server, and retries every
// error for ever. Unlike kube-vip, it does not exit when it loses the Lease, so only a restart gives it a new credential.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// These are the name and the times in the manifest that kube-vip generates.
const (
	leaseName     = "plndr-cp-lock"
	leaseDuration = 5 * time.Second
	renewDeadline = 3 * time.Second
	retryPeriod   = time.Second
)

var errStandby = errors.New("another node holds the Lease")

func main() {
	config, err := clientcmd.BuildConfigFromFlags("https://127.0.0.1:6443", "/etc/kubernetes/admin.conf")
	if err != nil {
		log.Fatal(err)
	}
	config.ServerName, config.Timeout = "kubernetes", renewDeadline
	node, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	leases, address := coordination.NewForConfigOrDie(config).Leases(metav1.NamespaceSystem), os.Getenv("address")
	// This fails if the address is not there, which is the usual case.
	drop := func() { _ = exec.Command("busybox", "ip", "addr", "del", address+"/32", "dev", "eth0").Run() }
	drop()
	defer drop()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var renewed time.Time // zero while this node is a standby
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := hold(ctx, leases, node)
		if err == nil {
			if time.Since(renewed) > leaseDuration {
				log.Print("taking ", address, ": ", take(address))
			}
			renewed = time.Now()
			return
		}
		if !errors.Is(err, errStandby) {
			log.Print(err)
		}
		if !renewed.IsZero() && time.Since(renewed) > renewDeadline {
			drop()
			renewed = time.Time{}
		}
	}, retryPeriod)
}

// hold takes or renews the Lease. All nodes of a lab have the same clock.
func hold(ctx context.Context, leases coordination.LeaseInterface, node string) error {
	ours := coordinationv1.LeaseSpec{HolderIdentity: &node, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseDuration.Seconds()))}
	lease, err := leases.Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}, Spec: ours}, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	if *lease.Spec.HolderIdentity != node && time.Since(lease.Spec.RenewTime.Time) < leaseDuration {
		return errStandby
	}
	lease.Spec = ours
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// take adds the address, and tells the other nodes where it is now.
func take(address string) error {
	return errors.Join(
		exec.Command("busybox", "ip", "addr", "add", address+"/32", "dev", "eth0").Run(),
		exec.Command("busybox", "arping", "-U", "-c", "1", "-w", "1", "-I", "eth0", address).Run())
}
