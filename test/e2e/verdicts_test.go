//go:build e2e

package e2e

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestVerdicts(t *testing.T) {
	runTroubles(reportedTroubles, lab.Shared(t).Workers(t, 2)...)
}

// TestEveryErrorHasAStepThatIsFollowed needs no cluster. It keeps a new error from being added without its test.
func TestEveryErrorHasAStepThatIsFollowed(t *testing.T) {
	// No command can correct these: the step is for a person, and the message says what is wrong.
	forAPerson := map[api.Code]string{
		api.ClockWrong.Code:     "the clock must be set; TestVMClock does that",
		api.CANotYetValid.Code:  "the clock must be set, or the CA's start date must come",
		api.KubeletExits.Code:   "the kubelet's own error says what to correct",
		api.EtcdNotServing.Code: "etcd's own log says what to correct",
		api.AddressMissing.Code: "the machine must get its address back",
		api.CSRNotSigned.Code:   "the cluster's signer must be repaired",
		api.CSRDenied.Code:      "somebody has decided to deny the CSR",
		api.SwitchOnSoon.Code:   "the machine must be switched on",
	}
	followed := map[api.Scope][]string{
		api.OfCluster: slices.Concat(clusterStepsFollowed(t, "e2e"), clusterStepsFollowed(t, "soak")),
	}
	for _, tr := range slices.Concat(reportedTroubles, workerTroubles, controlPlaneTroubles, []trouble{expiredServer}) {
		followed[api.OfNode] = append(followed[api.OfNode], tr.code)
	}
	for _, kind := range api.Catalog {
		if kind.Severity == api.Error && !slices.Contains(followed[kind.Scope], string(kind.Code)) && forAPerson[kind.Code] == "" {
			t.Errorf("no test follows the step of %s", kind.Code)
		}
	}
}

// clusterStepsFollowed returns the codes with which the tests of a build tag call followClusterStep.
func clusterStepsFollowed(t *testing.T, tag string) (codes []string) {
	context := build.Default
	context.BuildTags = []string{tag}
	pkg, err := context.ImportDir(".", 0)
	insist(t, err)
	positions := token.NewFileSet()
	for _, name := range pkg.TestGoFiles {
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		insist(t, err)
		for _, declaration := range file.Decls {
			test, ok := declaration.(*ast.FuncDecl)
			if !ok || test.Recv != nil || !strings.HasPrefix(test.Name.Name, "Test") {
				continue
			}
			for node := range ast.Preorder(test) {
				call, ok := node.(*ast.CallExpr)
				if !ok {
					continue
				}
				if callee, ok := call.Fun.(*ast.Ident); !ok || callee.Name != "followClusterStep" {
					continue
				}
				literal, ok := call.Args[0].(*ast.BasicLit)
				if !ok {
					t.Fatalf("%s: the code is not a literal", positions.Position(call.Pos()))
				}
				code, err := strconv.Unquote(literal.Value)
				insist(t, err)
				codes = append(codes, code)
			}
		}
	}
	return codes
}
