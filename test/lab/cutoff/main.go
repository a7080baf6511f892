// Command cutoff runs a "cluster" command through a proxy on loopback, and kills it as soon as the API
// server has answered its Nth write. It exits 137 then, and otherwise as the command does.
//
//	cutoff 3 /etc/kubernetes/admin.conf kubeadm-finalize cluster recovery sync
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: cutoff N KUBECONFIG PROGRAM [ARGUMENT...]")
	}
	wanted := must(strconv.ParseInt(os.Args[1], 10, 64))
	config := must(clientcmd.BuildConfigFromFlags("", os.Args[2]))
	ctx, kill := context.WithCancel(context.Background())

	var writes atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	proxy.ModifyResponse = func(response *http.Response) error {
		request := response.Request
		if request.Method == http.MethodGet || strings.HasSuffix(request.URL.Path, "reviews") || writes.Add(1) != wanted {
			return nil
		}
		log.Println("cutoff: killing after", request.Method, request.URL.Path)
		kill()
		select {} // the command must not get to act on the answer
	}
	server := httptest.NewServer(proxy)

	command := exec.CommandContext(ctx, os.Args[3], append(os.Args[4:], "--kubeconfig=/dev/null", "--server="+server.URL)...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); ctx.Err() != nil {
		os.Exit(137)
	} else if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		log.Fatal(err)
	}
	os.Exit(command.ProcessState.ExitCode())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
