// Command writer writes to a cluster ten times a second, and watches its leaders, until SIGTERM. Then it
// prints what it has seen as JSON. Each write has a new connection and one try, so that nothing hides a failure.
//
//	writer [KUBECONFIG]
//
// It follows changes to the kubeconfig. Without one it is a pod's client that reads its CA only once.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// objects is how many ConfigMaps are written in turn. Each has its turn again only after its last write has timed out.
const objects = 120

type report struct {
	Writes   int
	Failures []string
	// Gaps holds the longest time between two renewals of each component's Lease.
	Gaps map[string]time.Duration
}

func main() {
	connect := sync.OnceValue(func() clients { return newClients(rest.InClusterConfig()) })
	if len(os.Args) > 1 {
		connect = following(os.Args[1])
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var mutex sync.Mutex
	var work sync.WaitGroup
	seen := report{Gaps: map[string]time.Duration{}}
	for _, component := range []string{"kube-controller-manager", "kube-scheduler"} {
		work.Go(func() {
			gap := longestGap(ctx, connect, component)
			mutex.Lock()
			defer mutex.Unlock()
			seen.Gaps[component] = gap
		})
	}
	for now := range time.Tick(100 * time.Millisecond) {
		if ctx.Err() != nil {
			break
		}
		work.Go(func() {
			// Writes that wait for one object retry each other's conflicts, and never catch up after a short stall.
			name := fmt.Sprint("writer-", os.Getpid(), "-", now.UnixMilli()/100%objects)
			patch := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"at":"%d"}}`, name, now.UnixNano())
			err := connect().writer.CoreV1().RESTClient().Patch(types.ApplyPatchType).Namespace(metav1.NamespaceDefault).
				Resource("configmaps").Name(name).Param("fieldManager", "writer").Body(patch).MaxRetries(0).Do(context.Background()).Error()
			mutex.Lock()
			defer mutex.Unlock()
			if seen.Writes++; err != nil {
				seen.Failures = append(seen.Failures, now.Format(time.StampMilli)+" "+err.Error())
			}
		})
	}
	work.Wait()
	if err := json.NewEncoder(os.Stdout).Encode(seen); err != nil {
		log.Print(err)
	}
}

func longestGap(ctx context.Context, connect func() clients, component string) (gap time.Duration) {
	var last time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		lease, err := connect().watcher.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, component, metav1.GetOptions{})
		if err != nil || *lease.Spec.HolderIdentity == "" {
			return // the writes count failures
		}
		if renewed := lease.Spec.RenewTime.Time; renewed.After(last) {
			if !last.IsZero() {
				gap = max(gap, renewed.Sub(last))
			}
			last = renewed
		}
	}, 500*time.Millisecond)
	return gap
}

type clients struct{ writer, watcher kubernetes.Interface }

func newClients(config *rest.Config, err error) clients {
	if err != nil {
		log.Fatal(err)
	}
	config.QPS, config.Timeout = -1, 10*time.Second
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		log.Fatal(err)
	}
	transport, err := rest.HTTPWrappersForConfig(config, &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true})
	if err != nil {
		log.Fatal(err)
	}
	writer, err := kubernetes.NewForConfigAndClient(config, &http.Client{Transport: transport, Timeout: config.Timeout})
	if err != nil {
		log.Fatal(err)
	}
	return clients{writer, kubernetes.NewForConfigOrDie(config)}
}

// following returns the clients for whatever the kubeconfig holds at the time.
func following(path string) func() clients {
	var mutex sync.Mutex
	var loaded []byte
	var latest clients
	return func() clients {
		mutex.Lock()
		defer mutex.Unlock()
		content, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		if !bytes.Equal(content, loaded) {
			loaded, latest = content, newClients(clientcmd.RESTConfigFromKubeConfig(content))
		}
		return latest
	}
}
