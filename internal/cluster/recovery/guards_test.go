package recovery

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestWhatANodeThatIsOffSeemsToSayDeletesNoToken(t *testing.T) {
	for name, forge := range map[string]func(*world){
		"lost":                   func(w *world) { w.say("w1", func(e *api.Enrolment) { e.Held = api.TokenLost }) },
		"declined":               func(w *world) { w.say("w1", func(e *api.Enrolment) { e.Held = api.TokenDeclined }) },
		"it holds the successor": func(w *world) { w.say("w1", func(e *api.Enrolment) { e.Held = e.Offered }) },
		"it is a control plane": func(w *world) {
			object, err := w.Tracker().Get(nodes, "", "w1")
			w.Must(err)
			object.(*corev1.Node).Labels["node-role.kubernetes.io/control-plane"] = ""
			w.Must(w.Tracker().Update(nodes, object, ""))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "w1")
			w.enable(Settings{})
			held := w.take("w1")
			w.off.Insert("w1")
			w.now = w.now.Add(100 * day)
			w.sync()
			forge(w)
			w.sync()
			w.require(w.works(held, "w1"), "the token of a node that is off stays")

			w.letAnyTokenBeAnyNode()
			_, err := Sync(w.ctx(), w.client, Options{})
			w.require(err != nil && !w.works(held, "w1"), "a hazard still turns it off")
			w.Unbind("wide")

			w.off.Clear()
			w.sync()
			w.require(!strings.Contains(strings.Join(w.objects(), " "), held), "a running node is believed")
		})
	}
}

func TestATokenCannotReadItsSuccessor(t *testing.T) {
	const asItsNode = "system:node:w1"
	w := newWorld(t, "w1")
	w.enable(Settings{})
	first := w.node("w1").enrolment.Offered
	w.require(w.readableAs(first, asItsNode), "a worker of any release can read its first token")
	w.take("w1")
	w.now = w.now.Add(100 * day)
	w.sync()
	second := w.node("w1").enrolment.Offered
	w.require(second != first && w.readable(second, "w1") && !w.readableAs(second, asItsNode), "only the node's certificate can read the second")

	// This is an offer as release e97c7d6 left it.
	tokens, err := listTokens(w.ctx(), w.client, NodeUIDLabel)
	w.Must(err)
	r, offered := newRun(w.client, Options{}), tokens[w.node("w1").uid][1]
	w.Must(r.deleteParts(w.ctx(), offered, readerParts))
	w.Must(createReader(w.ctx(), w, second, w.node("w1"), true))
	w.Must(r.deleteParts(w.ctx(), offered, []part{offerBinding, offerRole}))
	w.sync()
	w.require(w.readable(second, "w1") && !w.readableAs(second, asItsNode), "an older offer is corrected")
}

func TestSyncRestoresTheAdmissionPolicy(t *testing.T) {
	w := newWorld(t)
	w.enable(Settings{})
	admission := w.AdmissionregistrationV1()
	for _, remove := range []func() error{
		func() error {
			return admission.ValidatingAdmissionPolicyBindings().Delete(w.ctx(), policyName, metav1.DeleteOptions{})
		},
		func() error {
			return admission.ValidatingAdmissionPolicies().Delete(w.ctx(), policyName, metav1.DeleteOptions{})
		},
	} {
		w.Must(remove())
		missing, err := PolicyMissing(w.ctx(), w.client)
		w.require(missing && err == nil && w.sync().Changed, "the loss is seen")
		missing, err = PolicyMissing(w.ctx(), w.client)
		w.require(!missing && err == nil, "it is restored")
	}
}

func TestANameThatIsKeptOut(t *testing.T) {
	w := newWorld(t, "w1", "w2")
	w.enable(Settings{})
	ended, other := w.take("w1"), w.take("w2")
	_, err := Revoke(w.ctx(), w.client, []string{"w1", "deleted"}, true, Options{})
	w.require(err == nil && !w.works(ended, "w1"), "the token ends at once")

	w.Must(w.Tracker().Delete(nodes, "", "w1"))
	w.addNode("w1", nil)
	w.addNode("deleted", nil)
	w.enable(Settings{Lifetime: 400 * day})
	w.require(w.node("w1").enrolment.Offered+w.node("deleted").enrolment.Offered == "" && w.works(other, "w2"), "those names get no token")
	selection, err := ReadSelection(w.ctx(), w.client)
	_, waiting := selection.Waiting(&metav1.ObjectMeta{Name: "w1"})
	w.require(err == nil && !waiting, "they are not reported as waiting for one")

	_, err = Enable(w.ctx(), w.client, Settings{}, Options{}, "w1")
	w.Must(err)
	w.take("w1")
	result, err := Disable(w.ctx(), w.client, Options{})
	w.require(err == nil && strings.HasSuffix(result.Notes[0], "--keep-out deleted"), "disable says which names it forgets")
}

func TestNoTokenIsCreatedWhileLeakedKeysStillWork(t *testing.T) {
	w := newWorld(t, "w1")
	w.enable(Settings{})
	held := w.take("w1")
	configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
	announce := func(stage api.Stage) {
		text, err := json.Marshal(api.Announcement{CAs: pki.Bundle{testpki.NewCA(testpki.Spec{}).Cert}, Stage: stage, AfterLeak: true})
		w.Must(err)
		w.Must(unlessItIsGone(w.Tracker().Delete(configMaps, metav1.NamespacePublic, "cluster-info")))
		w.Must(w.Tracker().Add(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
			Data:       map[string]string{api.AnnouncementKey: string(text)},
		}))
	}

	announce(api.StageReissue)
	w.addNode("w2", nil)
	notes := strings.Join(w.sync().Notes, "")
	w.require(w.node("w2").enrolment.Offered == "" && strings.Contains(notes, "after a leak"), "a new worker gets no token, and the result says why")
	w.require(w.works(held, "w1"), "the claim of a leak deletes nothing")

	announce(api.StageRetire)
	w.sync()
	w.take("w2")
}
