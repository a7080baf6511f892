package main

import (
	"bytes"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// changeNode is the script command "node". Paths are the node's. A PAIR is
// "START LIFETIME [old-ca|intermediate|admin|NODE]", as in "-400d 365d".
//
//	store PAIR | embed PAIR | pair PATH PAIR | rotation on|off | ca-key | bootstrap TOKEN
//	replace PATH OLD NEW (with Go's escapes) | truncate PATH SIZE | fifo PATH | unknown-kind PATH
//	control-plane | leaf NAME START LIFETIME [CA] | self-signed START LIFETIME | configure LINE
//	ca PATH CA... (in a file, or embedded in a kubeconfig)
//
// A CA is a file's base name such as "etcd/ca", "old-ca" for a stranger, or "BASE:END" for a copy that expires at that time.
func changeNode(ts *testscript.TestScript, w *world, args []string) {
	n := w.node
	switch verb, args := args[0], args[1:]; verb {
	case "store":
		n.Store(mint(ts, n, args).PEM())
	case "embed":
		n.Embed(mint(ts, n, args))
	case "pair":
		n.Write(args[0], mint(ts, n, args[1:]).PEM())
	case "rotation":
		n.SetRotation(args[0] == "on")
	case "ca-key":
		n.GiveCAKey()
	case "bootstrap":
		n.WriteKubeconfig(testnode.BootstrapConf, clientcmdapi.AuthInfo{Token: args[0]})
	case "replace":
		content, old := n.Read(args[0]), unescape(ts, args[1])
		if !bytes.Contains(content, old) {
			ts.Fatalf("%s does not hold %q", args[0], old)
		}
		n.Write(args[0], bytes.ReplaceAll(content, old, unescape(ts, args[2])))
	case "truncate":
		size, err := strconv.ParseInt(args[1], 10, 64)
		ts.Check(err)
		ts.Check(syscall.Truncate(n.Path(args[0]), size))
	case "fifo":
		n.Remove(args[0])
		ts.Check(syscall.Mkfifo(n.Path(args[0]), 0o600))
	case "unknown-kind":
		n.Write(args[0], testpki.OfUnknownKind(testpki.Spec{}))
	case "control-plane":
		n.LayOutControlPlane()
	case "leaf":
		var ca *testpki.CA
		if len(args) > 3 {
			ca = nameCA(ts, n, args[3])
		}
		n.IssueLeaf(args[0], ca, duration(ts, args[1]), duration(ts, args[2]))
	case "self-signed":
		n.SelfSign(duration(ts, args[0]), duration(ts, args[1]))
	case "configure":
		n.Configure(args[0])
	case "ca":
		var bundle []byte
		for _, name := range args[1:] {
			bundle = append(bundle, nameCA(ts, n, name).CertPEM()...)
		}
		if strings.HasSuffix(args[0], ".conf") {
			n.EmbedCA(args[0], bundle)
		} else {
			n.Write(args[0], bundle)
		}
	default:
		ts.Fatalf("unknown: node %s", verb)
	}
}

// changeServer is the script command "server".
//
//	skew D | signer-skew D | lifetime D | csr sign|pend|deny | old | down
//	forbids | drops-certificates | fails-csr-reads | well
//	another [new-ca] [HOST]: a second server at $OTHER, whose CA is in the node's /root/other-ca.crt
//	csrs N | requests N (each requires that count)
func changeServer(ts *testscript.TestScript, w *world, args []string) {
	requests, csrs := w.server.Counts()
	switch verb := args[0]; verb {
	case "down":
		w.server.Close()
	case "another":
		ca, hosts := w.node.CA, args[1:]
		if len(hosts) > 0 && hosts[0] == "new-ca" {
			ca, hosts = testpki.NewCA(testpki.Spec{}), hosts[1:]
		}
		other := testnode.NewServer(ca, ca.Server(hosts...))
		ts.Defer(other.Close)
		ts.Setenv("OTHER", other.URL)
		w.node.Write("/root/other-ca.crt", ca.CertPEM())
	case "csrs", "requests":
		if got := map[string]int{"csrs": csrs, "requests": requests}[verb]; strconv.Itoa(got) != args[1] {
			ts.Fatalf("the server has had %d %s, want %s", got, verb, args[1])
		}
	default:
		w.server.Change(func(b *testnode.Behaviour) {
			switch verb {
			case "skew":
				b.Skew = duration(ts, args[1])
			case "signer-skew":
				b.SignerSkew = duration(ts, args[1])
			case "lifetime":
				b.Lifetime = duration(ts, args[1])
			case "csr":
				b.Verdict = testnode.Verdict(strings.TrimPrefix(args[1], "sign"))
			case "old":
				b.Old = true
			case "forbids":
				b.Forbids = true
			case "drops-certificates":
				b.DropsCertificates = true
			case "fails-csr-reads":
				b.FailsCSRReads = true
			case "well":
				*b = testnode.Behaviour{}
			default:
				ts.Fatalf("unknown: server %s", verb)
			}
		})
	}
}

func mint(ts *testscript.TestScript, n *testnode.Node, args []string) testpki.Pair {
	start := time.Now().Add(duration(ts, args[0]))
	ca, spec := n.CA, testpki.Node(testnode.Name, start, start.Add(duration(ts, args[1])))
	for _, twist := range args[2:] {
		switch twist {
		case "old-ca":
			ca = testpki.NewCA(testpki.Spec{})
		case "intermediate":
			ca = ca.Intermediate(testpki.Spec{})
		case "admin":
			spec.CommonName, spec.Organization = "kubernetes-admin", []string{"system:masters"}
		default:
			spec.CommonName = "system:node:" + string(unescape(ts, twist))
		}
	}
	return ca.Issue(spec)
}

func nameCA(ts *testscript.TestScript, n *testnode.Node, name string) *testpki.CA {
	base, end, redated := strings.Cut(name, ":")
	ca := n.CA
	switch base {
	case "ca":
	case "old-ca":
		ca = testpki.NewCA(testpki.Spec{CommonName: base})
	default:
		ca = n.LoadCA(base)
	}
	if redated {
		notAfter := time.Now().Add(duration(ts, end))
		ca = ca.Redate(notAfter.Add(-10*testpki.Year), notAfter)
	}
	return ca
}

func duration(ts *testscript.TestScript, text string) time.Duration {
	magnitude, negative := strings.CutPrefix(text, "-")
	var parsed days
	ts.Check(parsed.Set(magnitude))
	if negative {
		parsed = -parsed
	}
	return time.Duration(parsed)
}

func unescape(ts *testscript.TestScript, text string) []byte {
	unquoted, err := strconv.Unquote(`"` + text + `"`)
	ts.Check(err)
	return []byte(unquoted)
}
