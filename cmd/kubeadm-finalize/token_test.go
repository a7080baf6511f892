package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// tokenSources give text to the flags in each way. Standard input brings one byte at a time, and stays open.
var tokenSources = map[string]func(*testing.T, string) (args []string, stdin io.Reader){
	"flag": func(_ *testing.T, text string) ([]string, io.Reader) { return []string{"--token", text}, nil },
	"file": func(t *testing.T, text string) ([]string, io.Reader) {
		return []string{"--token-file", fileOf(t, text)}, strings.NewReader("")
	},
	"stdin": func(t *testing.T, text string) ([]string, io.Reader) {
		reader, writer := io.Pipe()
		t.Cleanup(func() { reader.Close() })
		go func() {
			for _, b := range []byte(text) {
				_, _ = writer.Write([]byte{b}) // fails once the test is over
			}
		}()
		return []string{"--token-file", "-"}, reader
	},
}

func readToken(t *testing.T, source, text string) (string, error) {
	args, stdin := tokenSources[source](t, text)
	var flags repairFlags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.add(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	return flags.token(ctx, &app{process: process{stdin: stdin}}, repair.Options{})
}

func TestATokenIsTakenAsPeoplePasteIt(t *testing.T) {
	const join, hash = "kubeadm join 127.0.0.1:6443", "--discovery-token-ca-cert-hash sha256:00"
	for _, form := range []string{
		"TOKEN\n",
		"# for w1\n\n  TOKEN  # until noon\n",
		`"TOKEN"` + "\n",
		"'TOKEN'\r\n",
		"“TOKEN”\n",
		join + " --token TOKEN " + hash + " \n",
		join + " --token TOKEN \\\n\t" + hash + "\n",
		join + " --token TOKEN \\\n",
		join + " --token TOKEN \\ " + hash + "\n",
		join + " \\\r\n  " + hash + " \\\r\n  --token TOKEN\r\n",
		"sudo -E /usr/bin/" + join + ` --token="TOKEN" ` + hash + "\n",
		`"` + join + ` --token=TOKEN"` + "\n",
		"$ " + join + " --discovery-token TOKEN\n",
		join + " --discovery-token zzzzzz.zzzzzzzzzzzzzzzz --tls-bootstrap-token TOKEN\n",
	} {
		for source := range tokenSources {
			if got, err := readToken(t, source, strings.ReplaceAll(form, "TOKEN", testnode.Token)); got != testnode.Token {
				t.Errorf("%q from %s gave %q, %v", form, source, got, err)
			}
		}
	}
}

func TestAnythingButATokenIsRefusedAtOnce(t *testing.T) {
	for _, form := range []string{
		"x\n",
		`""` + "\n",
		"hello \\\n",
		"wrong\nTOKEN\n",
		"TOKEN TOKEN\n",
		"TOKEN0\n",
		"kubeadm join 127.0.0.1:6443\n",
		"kubeadm join 127.0.0.1:6443 --token\n",
		"kubeadm join 127.0.0.1:6443 --token short \\\n",
		"kubeadm token delete TOKEN\n",
	} {
		for source := range tokenSources {
			_, err := readToken(t, source, strings.ReplaceAll(form, "TOKEN", testnode.Token))
			if err == nil || !strings.Contains(err.Error(), "must contain exactly one bootstrap token") || strings.Contains(err.Error(), testnode.Token) {
				t.Errorf("%q from %s gave %v", form, source, err)
			}
		}
	}
}
