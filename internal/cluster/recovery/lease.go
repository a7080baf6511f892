package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// client-go's leader election is not used: it links all informers into every command's start, and leaves its Lease behind.
const (
	leaseName = "kubeadm-finalize-recovery"
	// A holder stops working at the first failed renewal, which is at most two periods after its last successful
	// renewal.
	renewPeriod   = 8 * time.Second
	leaseDuration = 3 * renewPeriod
)

// ErrBusy means that another command is creating tokens.
var ErrBusy = errors.New("another sync holds the Lease kube-system/" + leaseName)

// withLease runs work while it holds the Lease. Otherwise two syncs could offer a node different tokens, and delete
// each other's tokens.
func (r *run) withLease(ctx context.Context, work func(context.Context) error) error {
	holder := rand.Text()
	var busy error
	err := poll.Until(ctx, func() (bool, error) {
		busy = r.takeLease(ctx, holder)
		if errors.Is(busy, ErrBusy) && !r.NoWait {
			return false, nil
		}
		return true, busy
	})
	if err != nil {
		return cmp.Or(busy, err)
	}

	working, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		stop(wait.PollUntilContextCancel(working, renewPeriod, false, func(context.Context) (bool, error) {
			// The renewal is not canceled when the work ends. A canceled request could still write the Lease after the
			// code below has read the Lease in order to release it.
			bounded, cancel := context.WithTimeout(ctx, renewPeriod)
			defer cancel()
			return false, r.takeLease(bounded, holder)
		}))
	})
	err = work(working)
	stop(nil)
	renewing.Wait()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewPeriod)
	defer cancel()
	turn, leaveErr := kube.ReadTurnNamed(leaving, r.API, leaseName)
	if leaveErr == nil && turn.Holder == holder {
		leaveErr = turn.GiveBack(leaving)
	}
	return cmp.Or(err, r.Failed("delete the Lease "+leaseName, leaveErr))
}

// takeLease acquires or renews the Lease. It takes over an expired Lease, which a killed command has left behind.
func (r *run) takeLease(ctx context.Context, holder string) error {
	turn, err := kube.ReadTurnNamed(ctx, r.API, leaseName)
	now := r.Clock.Now()
	// A Lease that expires later than any real holder's could was written with a wrong clock, and is ignored.
	taken := turn.Holder != "" && turn.Holder != holder && now.Before(turn.Ends) && turn.Ends.Sub(now) < 2*leaseDuration
	if err == nil && !taken {
		err = turn.Take(ctx, holder, now, leaseDuration)
	}
	if taken || errors.Is(err, kube.ErrTurnChanged) {
		return remedy.With(ErrBusy, "run this again later")
	}
	return r.Failed("acquire the Lease "+leaseName, err)
}
