// Command fleetseed fills the benchmark's API server with Nodes, their Leases and ten CSRs for each.
//
// One node's objects are made through the API, so that they have real defaults and managed fields.
// The others are copies, written straight to etcd, which is many times faster.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
)

// batch is below etcd's limit of 128 operations in a transaction.
const batch = 120

func main() {
	etcd := flag.String("etcd", "", "the URL of the API server's etcd")
	nodes := flag.Int("nodes", 500, "how many Nodes there are to be")
	csrs := flag.Int("csrs", csrsPerNode, "how many CSRs each is to have, up to the default")
	flag.Parse()
	if err := seed(context.Background(), *etcd, *nodes, min(*csrs, csrsPerNode)); err != nil {
		log.Fatal(err)
	}
}

func seed(ctx context.Context, etcd string, nodes, csrs int) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	model, err := newModel(ctx, config)
	if err != nil {
		return err
	}
	var puts []operation
	for i := range nodes {
		for key, object := range model.copyFor(i, csrs) {
			value, err := encode(object)
			if err != nil {
				return err
			}
			puts = append(puts, operation{put{[]byte("/registry/" + key), value}})
		}
		if len(puts) >= batch-csrsPerNode || i == nodes-1 {
			if err := commit(ctx, etcd, puts); err != nil {
				return err
			}
			puts = nil
		}
	}
	return nil
}

// encode gives an object the form in which the API server stores it.
func encode(object runtime.Object) ([]byte, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	return runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
}

type put struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

type operation struct {
	Put put `json:"requestPut"`
}

func commit(ctx context.Context, etcd string, puts []operation) error {
	body, err := json.Marshal(map[string][]operation{"success": puts})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, etcd+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", response.Status, answer)
	}
	return err
}
