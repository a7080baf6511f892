// Command workers plays the nodes' part in scripts/bench/recovery.
//
//	workers take     every Node says that it holds the token on offer
//	workers ask N    prints the median microseconds of N requests for one ConfigMap
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	cluster, err := kubernetes.NewForConfig(config)
	switch {
	case err != nil:
		return err
	case len(args) == 1 && args[0] == "take":
		return take(ctx, cluster)
	case len(args) == 2 && args[0] == "ask":
		count, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return ask(ctx, cluster, count)
	}
	return fmt.Errorf("unknown arguments %q", args)
}

func take(ctx context.Context, cluster kubernetes.Interface) error {
	var group errgroup.Group
	group.SetLimit(8)
	err := kube.Each(ctx, cluster.CoreV1().Nodes().List, kube.All, func(node *corev1.Node) {
		name, uid, said := node.Name, node.UID, api.EnrolmentIn(node.Annotations)
		group.Go(func() error {
			patch, err := said.PatchTo(api.Enrolment{Offered: said.Offered, Held: said.Offered}, uid)
			if err == nil && said.Held != said.Offered {
				_, err = cluster.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return group.Wait()
}

func ask(ctx context.Context, cluster kubernetes.Interface, count int) error {
	times := make([]time.Duration, count)
	for i := range times {
		start := time.Now()
		if _, err := cluster.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(ctx, "ordinary", metav1.GetOptions{}); err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	fmt.Println(times[count/2].Microseconds())
	return nil
}
