package survey

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// Ask returns a copy of the facts with the current time, and with the API server's answer about one more certificate.
func (s Surveyor) Ask(ctx context.Context, facts *diagnosis.Facts, pair *pki.Pair) *diagnosis.Facts {
	later := *facts
	later.Now, later.Server.Accepts = s.Now(), maps.Clone(facts.Server.Accepts)
	if pair != nil && later.Server.Accepts[pair.Fingerprint()] == kube.No {
		delete(later.Server.Accepts, pair.Fingerprint()) // it may have become valid since
	}
	s.ask(ctx, &later, pair)
	return &later
}

// AskAboutToken is like Ask, but for a bootstrap token. It also returns the answer.
func (s Surveyor) AskAboutToken(ctx context.Context, facts *diagnosis.Facts, token string) (*diagnosis.Facts, kube.Answer) {
	later := *facts
	client := s.dial(&later, kube.Identity{Token: token})
	if client == nil {
		return &later, kube.Unknown
	}
	defer client.Close()
	answer, err := client.Accepts(ctx, "")
	later.Server.Contact = client.Explain(ctx, err)
	return &later, answer
}

// dial returns a client for the node's API server, or nil if the server must not or cannot be contacted. The caller
// closes the client.
func (s Surveyor) dial(facts *diagnosis.Facts, identity kube.Identity) *kube.Client {
	server := &facts.Server
	if s.Offline || facts.Node.Endpoint.Server == "" || server.State != kube.NotAsked && !server.Reachable() {
		return nil
	}
	client, err := kube.New(facts.Node.Endpoint, identity, s.Now)
	if err != nil {
		server.Contact = kube.Contact{State: kube.Untrusted, Err: err}
	}
	return client
}

// ask checks whether the API server accepts a certificate, and records the answer. It skips a certificate that is
// expired, names another node, or was already checked.
func (s Surveyor) ask(ctx context.Context, facts *diagnosis.Facts, pair *pki.Pair) kube.Answer {
	if pair == nil || pair.NodeName() != facts.Name || pair.ExpiredAt(facts.ServerNow()) {
		return kube.Unknown
	}
	server := &facts.Server
	if answer, asked := server.Accepts[pair.Fingerprint()]; asked {
		return answer
	}
	client := s.dial(facts, kube.Identity{Pair: pair})
	if client == nil {
		return kube.Unknown
	}
	defer client.Close()

	user := pair.Leaf().Subject.CommonName
	answer, err := client.Accepts(ctx, user)
	server.Contact = client.Explain(ctx, err)
	if err != nil {
		return kube.Unknown
	}
	server.Accepts[pair.Fingerprint()] = answer
	if answer == kube.Yes && server.Heartbeat == nil {
		s.askAboutNode(ctx, facts, client, user)
	}
	return answer
}

// askAboutNode makes the requests that need the node's identity, on the first connection that was accepted. Only the
// request for the Lease must succeed for the node to count as healthy.
func (s Surveyor) askAboutNode(ctx context.Context, facts *diagnosis.Facts, client *kube.Client, user string) {
	server := &facts.Server
	server.CanRenew, _ = client.CanRenew(ctx)
	if stored := facts.Node.Store.Current.Pair; !s.SkipCSRs && facts.Kubelet.Rotation && facts.Usability(stored).MayWork() && facts.Due(stored) {
		server.Unsigned, _ = client.UnsignedCSRs(ctx, user)
	}
	if facts.FollowsCluster() {
		facts.Trust.Announced, facts.Trust.Err = client.Announcement(ctx)
	}
	if history := &facts.CAHistory; facts.Node.ControlPlane {
		history.Published, history.Err = client.Announcement(ctx)
		history.Asked = history.Err == nil
	}
	server.Presence, server.HeartbeatErr = presence(ctx, client, facts.Name, facts.Kubelet.LeaseDuration)
	facts.Now = s.Now()
}

// presence reads a node's Lease and Node. It fails only if the Lease cannot be read. A Node that cannot be read is
// left unknown.
func presence(ctx context.Context, client *kube.Client, name string, leaseDuration time.Duration) (diagnosis.Presence, error) {
	heartbeat, err := client.Heartbeat(ctx, name, leaseDuration)
	if err != nil {
		return diagnosis.Presence{}, err
	}
	node, _ := client.Node(ctx, name)
	return diagnosis.Presence{Heartbeat: &heartbeat, Node: node}, nil
}

// askAboutFormerName handles a renamed or cloned machine that holds another node's certificate. It uses that
// certificate only to check whether the other node is running.
func (s Surveyor) askAboutFormerName(ctx context.Context, facts *diagnosis.Facts) {
	pair := facts.FormerPair()
	if pair == nil || pair.ExpiredAt(facts.ServerNow()) || !facts.HasKubelet() {
		return
	}
	if client := s.dial(facts, kube.Identity{Pair: pair}); client != nil {
		defer client.Close()
		facts.Server.Former, _ = presence(ctx, client, pair.NodeName(), facts.Kubelet.LeaseDuration) // without an answer, the next step tells the operator to check
		facts.Now = s.Now()
	}
}

// askServer asks the API server about the node's credentials. It uses at most half of the remaining time, so that the
// run can continue if the server hangs.
func (s Surveyor) askServer(ctx context.Context, facts *diagnosis.Facts) error {
	serverCtx, cancel := poll.Within(ctx, time.Hour, 0.5)
	defer cancel()
	if s.Unreachable != nil {
		facts.Server.Contact = kube.Contact{State: kube.Unreachable, Err: s.Unreachable}
	}
	s.askAboutCredentials(serverCtx, facts)
	if facts.Best() == nil {
		if err := s.searchArchive(ctx, serverCtx, facts); err != nil {
			return err
		}
	}
	s.askAboutFormerName(serverCtx, facts)
	s.askAboutBootstrap(serverCtx, facts)
	s.askAboutRecovery(serverCtx, facts)
	s.askAboutTrust(serverCtx, facts)
	return nil
}

func (s Surveyor) askAboutCredentials(ctx context.Context, facts *diagnosis.Facts) {
	s.ask(ctx, facts, facts.Node.Store.Current.Pair)
	s.ask(ctx, facts, facts.Node.Kubeconfig.Credential.Pair)
	if facts.Server.State == kube.NotAsked {
		// No certificate looked usable by the node's clock. Read the API server's clock, in case the node's is wrong.
		if client := s.dial(facts, kube.Identity{}); client != nil {
			defer client.Close()
			facts.Server.Contact = client.Explain(ctx, client.Ping(ctx))
		}
	}
	if facts.Usability(facts.Node.Store.Current.Pair) != diagnosis.Usable {
		s.ask(ctx, facts, facts.Node.Store.Updated.Pair)
		s.ask(ctx, facts, facts.Node.Store.Legacy.Pair)
	}
}

// askAboutBootstrap tries the bootstrap credential, if the node may come to need it.
func (s Surveyor) askAboutBootstrap(ctx context.Context, facts *diagnosis.Facts) {
	if s.Offline || facts.Server.AcceptsBootstrap != kube.Unknown || !facts.CanBootstrap() || facts.Fault() == nil {
		return
	}
	bootstrap := &facts.Node.Bootstrap
	if bootstrap.Endpoint.Server == facts.Node.Endpoint.Server && !facts.Server.Reachable() {
		return
	}
	if client, err := kube.New(bootstrap.Endpoint, bootstrap.Identity(), s.Now); err == nil {
		defer client.Close()
		facts.Server.AcceptsBootstrap, _ = client.Accepts(ctx, "")
	}
}

// askAboutRecovery tries the recovery token if the node needs it, if the Node no longer records it, or if the survey
// is thorough.
func (s Surveyor) askAboutRecovery(ctx context.Context, facts *diagnosis.Facts) {
	node := facts.Server.Node
	forgotten := node.Exists == kube.Yes && node.Enrolment == api.Enrolment{}
	if !facts.CanRecover() || facts.Best() != nil && !forgotten && !s.Thorough {
		return
	}
	if client := s.dial(facts, facts.RecoveryToken().Identity()); client != nil {
		defer client.Close()
		// Without an answer the token is still worth a try, which then reports the error.
		if refusal, refused := errors.AsType[kube.RefusalError](client.CheckRecovery(ctx)); refused {
			facts.Server.RecoveryRefusal = refusal
		}
	}
}
