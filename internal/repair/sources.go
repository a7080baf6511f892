package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/issuer"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	tokenSource = "the given token"
	// A CSR is signed in well under a second, if it is going to be without a person's help.
	shortPatience = 10 * time.Second
)

// source is one way to a new certificate.
type source struct {
	name string
	issuer.Source
	doubtful bool // not worth a long wait
}

// csrSource dials only when it is asked.
type csrSource struct {
	endpoint  cluster.Endpoint
	identity  cluster.Identity
	requester string
	now       func() time.Time
}

func (c csrSource) Issue(ctx context.Context, request issuer.Request) ([]byte, error) {
	client, err := cluster.New(c.endpoint, c.identity, c.now)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return issuer.CSR{Client: client, Requester: c.requester}.Issue(ctx, request)
}

// sources lists the ways to a new certificate in the order to try them, or explains why there is none.
func (r *run) sources(ctx context.Context) ([]source, error) {
	facts := r.facts()
	viaCSR := func(name string, endpoint cluster.Endpoint, identity cluster.Identity) source {
		// A token's first part is its public name.
		requester := name + identity.Token[:min(len(identity.Token), 6)]
		return source{name: name, Source: csrSource{endpoint, identity, requester, r.Surveyor.Now}}
	}

	var sources []source
	tokenAnswer := r.askAboutToken(ctx)
	if tokenAnswer == cluster.Yes {
		sources = append(sources, viaCSR(tokenSource, facts.Node.Endpoint, cluster.Identity{Token: r.Token}))
	}
	local := facts.LocalCA()
	if best := facts.Best(); best != nil && facts.Server.Reachable() && (facts.Server.CanRenew != cluster.No || local == nil) {
		own := viaCSR("a CSR with the node's own identity", facts.Node.Endpoint, cluster.Identity{Pair: best.Pair})
		own.doubtful = facts.Server.CanRenew == cluster.No || facts.ControlPlane.SignsNothing
		sources = append(sources, own)
	}
	if local != nil {
		ca := issuer.CA{Pair: local, Now: facts.ServerNow(), Lifetime: facts.NextLifetime()}
		sources = append(sources, source{name: "the CA key in " + facts.Node.PKIDir, Source: ca})
	}
	// A joining kubelet has asked with that file already.
	if bootstrap := &facts.Node.Bootstrap; facts.CanBootstrap() && !facts.Joining() &&
		(facts.Server.Reachable() || facts.Server.AcceptsBootstrap == cluster.Yes) {
		sources = append(sources, viaCSR(bootstrap.Path, bootstrap.Endpoint, bootstrap.Identity()))
	}

	if len(sources) == 0 {
		return nil, r.noSource(tokenAnswer)
	}
	if tokenAnswer == cluster.No {
		r.plan.Say("kubelet-finalize", "The API server rejects the given token, so it is not used")
	}
	return sources, nil
}

func (r *run) askAboutToken(ctx context.Context) cluster.Answer {
	if r.Token == "" {
		return cluster.Unknown
	}
	client := r.Surveyor.Dial(r.facts(), cluster.Identity{Token: r.Token})
	if client == nil {
		return cluster.Unknown
	}
	defer client.Close()
	answer, err := client.Accepts(ctx, "")
	r.facts().Server.Contact = client.Explain(ctx, err)
	return answer
}

func (r *run) noSource(tokenAnswer cluster.Answer) error {
	facts := r.facts()
	lack := facts.NoSource()
	needsServer := r.Token != "" || facts.Best() != nil || facts.CanBootstrap()
	switch away := facts.ServerFinding(); {
	case facts.Joining():
		return remedy.With(errors.New("the kubelet is still waiting for its first certificate"), "look for its Pending request:  kubectl get csr")
	case facts.Node.Endpoint.Server == "":
		return r.plan.NoEndpoint()
	case tokenAnswer == cluster.No:
		lack.Message = "the API server rejects the given token; it may have expired"
	case needsServer && away != nil:
		lack = *away
	case needsServer && r.Surveyor.Offline:
		lack.Message, lack.Remedy = "a new one cannot be had offline without the CA key", "run this again without --offline"
	}
	return fmt.Errorf("%s, and %w", r.plan.Issue, lack.Err())
}
